// A customer's list, and what further events would make of it. Nothing is stored.
import { here, remember } from "../core/address.js";
import { call, userPath } from "../core/api.js";
import { combobox } from "../parts/combobox.js";
import { button, choice, h } from "../core/dom.js";
import { productList } from "../parts/lists.js";
import { nameOrMissing, productOf } from "../parts/missing.js";
import { card, chip, link, note } from "../parts/parts.js";
import { Region } from "../core/region.js";
import { why } from "./why.js";
import { shop } from "../core/shop.js";
import { products } from "../parts/suggestions.js";

const DEEDS = { views: "interest", buys: "goal", dislikes: "against" };

/** The address holds each as if=views:P101. */
function tried() {
  const steps = here().query.getAll("if").map((step) => step.match(/^(\w+):(.+)$/s));
  return steps.filter((step) => step && Object.hasOwn(DEEDS, step[1])).map(([, deed, item]) => ({ deed, item }));
}

async function listAfter(user, steps, signal) {
  const { kinds } = await shop();
  const kindOf = ({ deed }) => kinds.find(({ role }) => role === DEEDS[deed])?.kind ?? DEEDS[deed];
  const body = { user, items: steps.map((step) => step.item), kinds: steps.map(kindOf), because: true };
  return (await call("v1/visitors/recommendations", { body, signal })).items;
}

/** `reveal(query)` shows the event that a reason links to. */
export function listCard(user, reveal, signal) {
  const region = new Region(signal);
  const change = (steps) => (remember({ if: steps.map(({ deed, item }) => `${deed}:${item}`) }), load());
  const add = (deed, item) => change([...tried(), { deed, item }]);

  function controls(row, isReal, signal) {
    // While the list loads, its rows are those from before the last event.
    const act = (label, deed) => button(label, () => region.element.ariaBusy || add(deed, row.item), {
      "aria-label": `${label}: ${row.title ?? row.item}`, "data-place": `${deed} ${row.rank}`,
    });
    const [opener, detail] = isReal ? why(user, row, signal) : [];
    return [h("div.actions", act("If viewed", "views"), act("If bought", "buys"), opener), detail];
  }

  function supposed(steps, named) {
    const chips = steps.map((step, place) => chip(
      [`${step.deed} `, nameOrMissing(step.item, named[place])],
      `${step.deed} ${named[place]?.title ?? step.item}`,
      () => change(steps.toSpliced(place, 1))));
    return h("div.supposed", h("b", "If this customer"), h("ul.chips", chips), button("Reset", reset, { class: "plain" }));
  }

  const load = () => region.load(async (signal) => {
    const steps = tried();
    const [{ items: real }, ...named] = await Promise.all([
      call(userPath(user, "/recommendations"), { query: { because: true }, signal }),
      ...steps.map((step) => productOf(step.item, signal)),
    ]);
    const possible = steps.filter((_, place) => named[place]);
    const after = possible.length ? await listAfter(user, possible, signal) : null;
    const more = (row) => controls(row, !after, signal);
    return [
      steps.length > 0 && supposed(steps, named),
      after && note("“Why” explains only the real list. Reset to use it."),
      after ? productList(after, { before: real, more, user, supposed: steps.map(({ item }) => item) }) : productList(real, { more, user }),
    ];
  });

  const deed = choice(Object.keys(DEEDS).map((name) => [name, `What if the customer ${name}`]), "views", () => {}, { "aria-label": "What they would do" });
  const product = combobox({ suggest: products, choose: ({ value }) => add(deed.value, value), placeholder: "any product", "aria-label": "A product to try" });
  const reset = () => (change([]), deed.focus());
  region.element.addEventListener("click", (event) => {
    const link = event.target.closest("a.evidence");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    reveal(new URLSearchParams(link.hash.split("?")[1]));
  });
  load();
  const about = "Their list now, with no placement's rules. Try a view or a purchase: nothing is stored.";
  const tools = [link("Placements", ["placements"], { customer: user }), link("Try rules", ["rules", "customer", user])];
  return card("Their list", { about, tools }, h("div.trying", deed, product), region.element);
}
