// Ticking a whole group, and counting the ticks on its buttons.
import { all, on } from "./desk.js";

const rowsOf = (group) => all("[name=row]", group);

function showTicks() {
  for (const group of all(".group")) {
    const count = rowsOf(group).filter((box) => box.checked).length;
    for (const button of all("[name=action]", group)) {
      button.disabled = count === 0;
      button.textContent = button.textContent.split(" (")[0] + (count ? ` (${count})` : "");
    }
    for (const box of all("[name=all]", group)) {
      box.checked = count === rowsOf(group).length;
      box.indeterminate = count > 0 && !box.checked;
    }
  }
}

on("change", ".group [type=checkbox]", (box) => {
  if (box.name === "all") for (const row of rowsOf(box.closest(".group"))) row.checked = box.checked;
  showTicks();
});
document.addEventListener("desk:refreshed", showTicks);
showTicks();
