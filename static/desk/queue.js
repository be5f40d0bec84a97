// Bulk actions: one request for each ticked row, so that each has its own result.
import { all, confirmed, on, refresh } from "./desk.js";

const ANY_ID = "00000000-0000-0000-0000-000000000000";
const NO_ANSWER = { tone: "bad", message: "The desk did not answer. Open the row to see its state." };
const dialog = document.getElementById("progress");
const noteDialog = document.getElementById("bulk-note");
const rowsOf = (group) => all("[name=row]", group);
const tickedIn = (group) => rowsOf(group).filter((box) => box.checked);

function showTicks() {
  for (const group of all(".group")) {
    const count = tickedIn(group).length;
    for (const button of all("[data-bulk]", group)) {
      button.disabled = count === 0;
      button.textContent = button.dataset.label + (count ? ` (${count})` : "");
    }
    for (const box of all("[name=all]", group)) {
      box.checked = count === rowsOf(group).length;
      box.indeterminate = count > 0 && !box.checked;
    }
  }
}

async function press(button, row, note) {
  const id = row.dataset[button.dataset.of];
  if (!id) return { tone: "warn", message: `Skipped: this row has no ${button.dataset.of}.` };
  const body = new FormData(dialog.querySelector("form"));
  body.set("seen", row.dataset.seen);
  body.set("note", note);
  try {
    const reply = await fetch(button.dataset.bulk.replace(ANY_ID, id), {
      method: "POST",
      headers: { Accept: "application/json" },
      body,
    });
    return await reply.json();
  } catch {
    return NO_ANSWER;
  }
}

function resultLine(name, { tone, message }) {
  const line = Object.assign(document.createElement("li"), { className: `notice ${tone}` });
  line.append(Object.assign(document.createElement("strong"), { textContent: name }), message);
  return line;
}

let latestRun;
on("click", "[data-bulk]", async (button) => {
  const rows = tickedIn(button.closest(".group"));
  const { asks, label } = button.dataset;
  const needsNote = "needsNote" in button.dataset;
  const question = needsNote ? noteDialog : undefined;
  if (asks && !(await confirmed(asks, button.textContent, question))) return;
  const note = needsNote ? noteDialog.querySelector("textarea").value : "";
  noteDialog.querySelector("form").reset();
  const [title, progress, results, close] = all("h2, progress, ul, button", dialog);
  const show = (done) => {
    title.textContent = `${label}: ${done} of ${rows.length} done`;
    Object.assign(progress, { max: rows.length, value: done });
    close.textContent = done < rows.length ? "Stop" : "Close";
  };
  const run = (latestRun = Symbol());
  results.replaceChildren();
  show(0);
  dialog.showModal();
  for (const [place, row] of rows.entries()) {
    const result = await press(button, row, note);
    row.checked = false;
    if (!dialog.open || run !== latestRun) return;
    results.append(resultLine(row.ariaLabel, result));
    show(place + 1);
  }
});
dialog.addEventListener("close", refresh);

on("change", ".group [type=checkbox]", (box) => {
  if (box.name === "all") for (const row of rowsOf(box.closest(".group"))) row.checked = box.checked;
  showTicks();
});
document.addEventListener("desk:refreshed", showTicks);
showTicks();
