// The bar's count and totals. Sums are whole minor units, one for each currency.
import { all, on } from "./desk.js";

const button = document.querySelector("#approve button");
const prompt = "Tick the refunds to approve";

// `zero` is how the desk writes nothing in this currency, such as "$0.00".
function money(minor, zero) {
  const [, symbol, decimals = ""] = zero.match(/^(.*?)0(?:\.(0+))?$/);
  const unit = 10n ** BigInt(decimals.length);
  const fraction = decimals && `.${String(minor % unit).padStart(decimals.length, "0")}`;
  return symbol + (minor / unit).toLocaleString("en-US") + fraction;
}

function showTotals() {
  const ticked = all("[name=row]:checked");
  const totals = new Map();
  for (const { dataset } of ticked) {
    const minor = (totals.get(dataset.currency)?.minor ?? 0n) + BigInt(dataset.minor);
    totals.set(dataset.currency, { minor, zero: dataset.zero });
  }
  const amounts = [...totals.values()].map(({ minor, zero }) => money(minor, zero));
  button.disabled = ticked.length === 0;
  button.textContent = ticked.length ? `Approve ${ticked.length} · ${amounts.join(" and ")}` : prompt;
}

on("change", "[data-ticks]", (box) => {
  for (const each of all(`[data-group=${box.dataset.ticks}]`)) each.checked = box.checked;
  showTotals();
});
on("change", "[name=row]", showTotals);
if (button) showTotals();
