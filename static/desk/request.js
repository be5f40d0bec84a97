import { on } from "./desk.js";

// It never counts up by itself: the same order twice must give the same reference.
function suggestion(order) {
  const name = order.trim().replace(/^(order)?[\s#-]*/i, "").replace(/\s+/g, "-");
  return name && `order-${name}-refund-1`;
}

let suggested = suggestion(document.getElementById("id_order")?.value ?? "");
on("input", "#id_order", (order) => {
  const { reference } = order.form.elements;
  const isOurs = reference.value === "" || reference.value === suggested;
  suggested = suggestion(order.value);
  if (isOurs) reference.value = suggested;
});

// The payment on show answers only for the values that it was read with.
on("input", "#id_account, #id_payment, #id_amount, #id_currency", () => {
  document.getElementById("preview")?.remove();
  document.getElementById("check").hidden = false;
});
