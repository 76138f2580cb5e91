// Every placement, as a chosen customer would see it.
import { go, offsetOf, remember } from "../core/address.js";
import { call, inFormTerms } from "../core/api.js";
import { button, field, h, theirs } from "../core/dom.js";
import { Region, loading } from "../core/region.js";
import { runningOn } from "../experiments/running.js";
import { ask } from "../parts/dialog.js";
import { card, empty, heading, link, nameBox, note, pager } from "../parts/parts.js";
import { inheritedBadges, optionBadges, own } from "./options.js";
import { previewList, previewOf, viewerPicker, viewerQuery } from "./preview.js";

const SIZE = 12;

function placementCard(name, options, { failing, experiment }, viewer, signal) {
  const edit = link("Edit", ["placements", name], viewerQuery());
  edit.ariaLabel = `Edit ${name}`;
  const draw = async (signal) => {
    const list = await previewOf(name, options, viewer, signal);
    return [
      experiment && note("Under test in ", link(theirs(experiment), ["experiments", experiment]), list.arm != null && [". They get the arm ", theirs(list.arm)], "."),
      previewList(list, list.arm == null ? options : { list: options.list }, viewer),
    ];
  };
  return card(theirs(name), { about: h("span.in-force", optionBadges(options)), tools: edit },
    failing && h("p.problem", `It is not working. ${inFormTerms(failing)}`),
    loading(signal, draw));
}

function askForName() {
  const name = nameBox();
  ask({ title: "A new placement", verb: "Choose its rules", work: () => go(["placements", name.value], viewerQuery()) },
    field("Name", name, "The shop's pages ask for it by this name. Use letters, digits, dashes, dots and underscores."));
}

export function placementsView({ signal }) {
  const picker = viewerPicker(), region = new Region(signal);
  const turn = (from) => (remember({ from }), load());
  const load = () => region.load(async (signal) => {
    const [{ placements, inherited, failing }, running] = await Promise.all([call("v1/placements", { signal }), runningOn(signal)]);
    const all = Object.entries(placements), offset = offsetOf("from");
    if (!all.length) return empty("There are no placements.");
    return picker.withViewer(signal, (viewer) => [
      inheritedBadges(inherited),
      h("div.columns.gallery", all.slice(offset, offset + SIZE).map(([name, options]) =>
        placementCard(name, options, { failing: own(failing, name), experiment: running.get(name) }, viewer, signal))),
      (all.length > SIZE || offset > 0) && pager({ offset, size: SIZE, total: all.length }, turn),
    ]);
  });
  load();
  const below = "The lists that the shop's pages and e-mails ask for. Looking at them here does not count as showing them.";
  return [heading("Placements", { below, tools: button("New placement", askForName) }), picker.element, region.element];
}
