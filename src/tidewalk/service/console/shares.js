// What one product's place in a customer's list came through.
import { call, userPath } from "./api.js";
import { button, fill, h, theirs } from "./dom.js";
import { percent } from "./format.js";
import { meter } from "./parts.js";
import { loading } from "./region.js";

/** A button, and the element that it opens. */
export function why(user, row, signal) {
  const detail = h("div.shares", { hidden: true });
  const draw = async (signal) => {
    const { shares } = await call(userPath(user, "/explanations"), { query: { item: row.item, top: 5 }, signal });
    return h("ul", shares.map(({ share, reason }) => h("li", h("span.share", meter(share), percent(share)), theirs(reason))));
  };
  const opener = button("Why", () => {
    detail.hidden = !detail.hidden;
    opener.ariaExpanded = String(!detail.hidden);
    if (!detail.hidden) fill(detail, loading(signal, draw));
  }, { "aria-expanded": "false", "aria-label": `Why ${row.title ?? row.item}` });
  return [opener, detail];
}
