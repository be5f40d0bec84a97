// Acting on one card or group loads the page again. The ticks on the others come back.
const KEPT_MILLISECONDS = 10 * 60 * 1000;
const key = `ticks ${location.pathname}${location.search}`;
const boxes = () => [...document.querySelectorAll("input[type=checkbox][name=row]")];
// A row that now shows something else, such as a new warning, must be ticked afresh.
const identity = ({ value, dataset }) => `${value} ${dataset.shown}`;

document.addEventListener("submit", ({ target: form }) => {
  if (form.getAttribute("method") !== "post") return;
  const ticked = boxes().filter((box) => box.checked && box.form !== form);
  sessionStorage.setItem(key, JSON.stringify({ at: Date.now(), ticked: ticked.map(identity) }));
});

const kept = JSON.parse(sessionStorage.getItem(key));
sessionStorage.removeItem(key);
if (kept && Date.now() - kept.at < KEPT_MILLISECONDS) {
  for (const box of boxes()) box.checked = kept.ticked.includes(identity(box));
}
