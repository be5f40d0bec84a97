// What any page can ask for with a data- attribute.
import "./ticks.js";

export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) handle(target, event);
  });
}

// For browsers that do not yet open and close a dialog by themselves.
on("click", "[commandfor]", (button) => {
  if ("command" in button) return;
  const dialog = document.getElementById(button.getAttribute("commandfor"));
  dialog.open ? dialog.close() : dialog.showModal();
});
on("click", "[data-prints]", () => print());
on("click", "[data-toggles]", (button) => {
  button.ariaExpanded = String(button.ariaExpanded !== "true");
});
on("click", "[data-copies]", async (button) => {
  const source = document.getElementById(button.dataset.copies);
  if (!navigator.clipboard) return getSelection().selectAllChildren(source); // Plain http has none.
  await navigator.clipboard.writeText(source.textContent.trim());
  button.textContent = "Copied";
});

// A button named "ask" posts a question, which the server puts on a page. A dialog spares the trip.
on("click", "button[name=ask]", (button, event) => {
  event.preventDefault();
  if (!button.form.reportValidity()) return;
  const dialog = document.getElementById("confirm");
  dialog.querySelector("p").textContent = button.value;
  dialog.querySelector(".primary").textContent = button.textContent.trim();
  dialog.querySelector(".primary").onclick = () => {
    button.name = "";
    button.form.requestSubmit(button);
    button.name = "ask";
  };
  dialog.showModal();
});

// The server takes a repeat as the same request; this only spares the second message.
const REPEAT_MILLISECONDS = 1500;
const sentAt = new WeakMap();
on("submit", "form[method=post]", (form, event) => {
  if (Date.now() - sentAt.get(form) < REPEAT_MILLISECONDS) event.preventDefault();
  else sentAt.set(form, Date.now());
});

// Where a form has several buttons, Enter in a field would press the first, such as Approve.
on("keydown", "form[method=post] input", ({ form }, event) => {
  const asks = [...form.elements].filter(({ name }) => name === "ask");
  if (event.key === "Enter" && asks.length > 1) event.preventDefault();
});

// Back cannot show a page that answered a POST, so it leaves an address in the history that it can.
function leaveAddress() {
  const { pageAddress } = document.body.dataset;
  if (pageAddress) history.replaceState(null, "", pageAddress);
}
on("submit", "form:not([method=dialog])", leaveAddress);
on("click", "a[href]", leaveAddress);

// Refreshing: every element with an id and data-refreshed is replaced by the server's newest.
const FOCUSABLE = "a, button, input, select, textarea, summary";
const isTyping = (field) =>
  !field.closest("dialog") &&
  (field === document.activeElement || field.value !== field.defaultValue);
const isSelected = (part) => !getSelection().isCollapsed && getSelection().containsNode(part, true);
const isBusy = () =>
  document.querySelector("dialog[open], [data-refreshed] select:focus") ||
  all("[data-refreshed]").some(isSelected) ||
  all("[data-refreshed] :is(textarea, input[type=text], input[type=file])").some(isTyping);
const identity = ({ tagName, name, value, href, dataset }) =>
  [tagName, name, value, href, dataset.shown].join();

function swap(old, fresh) {
  const ticked = new Set(all("input:checked", old).map(identity));
  for (const box of all("input[type=checkbox]", fresh)) box.checked = ticked.has(identity(box));
  for (const list of all("select[id]", old)) {
    const { value, selectedOptions, options } = list;
    const served = [...options].find((each) => each.defaultSelected) ?? options[0];
    const successor = fresh.querySelector(`#${CSS.escape(list.id)}`);
    const isOffered = successor && [...successor.options].some((each) => each.value === value);
    if (selectedOptions[0] !== served && isOffered) successor.value = value;
  }
  for (const { id } of all("details[id][open]", old)) {
    fresh.querySelector(`#${CSS.escape(id)}`)?.setAttribute("open", "");
  }
  const focused = document.activeElement;
  const place = all(FOCUSABLE, old).indexOf(focused);
  old.replaceWith(fresh);
  const successor = all(FOCUSABLE, fresh)[place];
  if (successor && identity(successor) === identity(focused)) {
    successor.focus({ preventScroll: true });
  }
}

async function refresh() {
  const headers = { "X-Desk-Refresh": "1" };
  const reply = await fetch(location.href, { headers, redirect: "manual" }).catch(() => null);
  document.getElementById("stale").hidden = Boolean(reply?.ok);
  if (!reply?.ok) return;
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (isBusy()) return;
  for (const old of all("[data-refreshed]")) {
    const fresh = page.getElementById(old.id);
    if (fresh) swap(old, fresh);
  }
  document.dispatchEvent(new Event("desk:refreshed"));
}

function keepRefreshing() {
  const seconds = document.querySelector("[data-refresh-seconds]")?.dataset.refreshSeconds;
  if (!seconds) return;
  setTimeout(async () => {
    try {
      if (!document.hidden && !isBusy()) await refresh();
      document.getElementById("held").hidden = !isBusy();
    } finally {
      keepRefreshing();
    }
  }, seconds * 1000);
}
keepRefreshing();
