// Whom to tell about a product. The service writes the CSV, so that no id runs as a formula.
import { call, ifMissing, itemPath, send } from "./api.js";
import { field, h } from "./dom.js";
import { announce, card, customerLink, empty } from "./parts.js";
import { loading } from "./region.js";

const SHOWN = 10, USUAL = 500, MOST = 100_000;

async function download(item, n) {
  const response = await send(itemPath(item, "/audience"), { query: { n, format: "csv" } });
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: `audience-${item.replace(/[^\p{L}\p{N}-]+/gu, "_").slice(0, 60)}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function downloadForm(item) {
  const size = h("input", { type: "number", min: 1, max: MOST, value: USUAL, required: true });
  const submit = h("button.primary", "Download CSV");
  async function onsubmit(event) {
    event.preventDefault();
    if (submit.ariaDisabled) return;
    submit.ariaDisabled = "true";
    await download(item, size.valueAsNumber).catch((error) => announce(`Nothing was downloaded. ${error.message}`, { failed: true }));
    submit.ariaDisabled = null;
  }
  return h("form.download", { onsubmit }, field("How many", size), submit);
}

export function audienceCard(item, signal) {
  const about = "Who is likeliest to want it, of those who have not had it.";
  return card("Whom to tell", { about }, loading(signal, async (signal) => {
    const { users } = await call(itemPath(item, "/audience"), { query: { n: SHOWN }, signal }).catch(ifMissing({}));
    if (!users) return empty("Nothing is known of it yet to go by.");
    if (!users.length) return empty("There is nobody left to tell.");
    const entry = ({ rank, user }) => h("li", h("span.rank", String(rank)), h("div.what", customerLink(user)));
    return [h("ol.ranked", users.map(entry)), downloadForm(item)];
  }));
}
