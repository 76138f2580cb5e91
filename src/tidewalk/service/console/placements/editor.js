// One placement: change its rules, see what that does, and save, test or undo it.
import { go, here, remember } from "../core/address.js";
import { Refusal, call, inFormTerms } from "../core/api.js";
import { button, choice, field, fill, h, theirs } from "../core/dom.js";
import { Region, loading } from "../core/region.js";
import { description, offeredAttributes } from "../core/shop.js";
import { runningOn } from "../experiments/running.js";
import { askToStart } from "../experiments/starting.js";
import { ask } from "../parts/dialog.js";
import { announce, card, columns, empty, heading, link, writingButton } from "../parts/parts.js";
import { RuleForm, isSet, ruleOf } from "../rules/rule-form.js";
import { LISTS, changesBetween, hasAny, inheritedBadges, optionBadges, own, withChanges } from "./options.js";
import { previewList, previewOf, viewerPicker, viewerQuery } from "./preview.js";
import { canUndo, remove, save, undo } from "./saving.js";

/** Unsaved changes are in the address, as JSON, so Back undoes one and a link shows them to a colleague. */
function changesAt(query, rules) {
  let given;
  try {
    given = Object.entries(JSON.parse(query.get("changes")));
  } catch {
    return {}; // there are none, or the link was cut short
  }
  const typed = (name, value) => (value != null && value !== false && rules.get(name).type === "array" ? [value].flat().map(String) : value);
  return Object.fromEntries(given.filter(([name]) => rules.has(name)).map(([name, value]) => [name, typed(name, value)]));
}

/** What can be done with the placement. Its `element` stays in sight, and `show(isChanged)` keeps that up to date. */
function actionBar({ name, saved, experiment }, currentChanges, form, signal) {
  function reopen(query = [...here().query]) {
    const { parts } = here();
    if (parts[0] === "placements" && parts[1] === name) go(parts, query); // a write may end after one has left
  }
  async function saveChanges() {
    if (!(await form.isComplete())) throw new Refusal("A rule is not complete.", 422);
    const address = location.hash, { note } = await form.checked(save(name, currentChanges()));
    if (location.hash === address) remember({ changes: null }, { replace: true }); // or else more was changed meanwhile
    announce(note ? `Saved. ${inFormTerms(note)}` : "Saved. The shop shows it now.", { failed: Boolean(note) });
    reopen();
  }
  async function test() {
    if ((await form.isComplete()) && hasAny(currentChanges())) askToStart(name, currentChanges(), signal);
    else announce("Change a rule first, and complete it. An experiment compares the change with what is saved.", { failed: true });
  }
  const undoSave = () => undo(name).then(() => (announce("The last save is undone."), reopen(viewerQuery())));
  const askToDelete = () => ask(
    { title: ["Delete ", theirs(name), "?"], verb: "Delete", work: () => remove(name).then(() => (announce("Deleted."), reopen(viewerQuery()))) },
    h("p", "A page that still asks for it gets an error. To show nothing there instead, turn the list off."));

  const state = h("b", { role: "status" });
  const discard = button("Discard", () => reopen(viewerQuery()), { class: "plain" });
  const undoing = canUndo(name, saved) && writingButton(saved ? "Undo last save" : "Undo deleting", undoSave, "The undo");
  const deleting = saved && !experiment && button("Delete placement", askToDelete, { class: "plain" });
  // Save is there from the start: text that is still in its box counts once it is clicked.
  const element = h("div.action-bar", state, discard, undoing,
    saved && !experiment && button("Test it first", test),
    writingButton("Save", saveChanges, "The save", { class: "primary" }));
  function show(isChanged) {
    fill(state, isChanged || !saved ? "Not saved" : "Saved");
    element.classList.toggle("unsaved", isChanged || !saved);
    discard.hidden = !isChanged;
    if (undoing) undoing.hidden = isChanged;
  }
  return { element, show, deleting };
}

function editor(placement, rules, offered, viewer, signal) {
  const { name, saved, inherited, failing, experiment } = placement, base = withChanges(saved);
  const [changed, live, summary, fromFile] = [new Region(signal), new Region(signal), h("span.in-force"), h("div")];
  const options = () => withChanges(base, changesAt(here().query, rules));
  const changes = () => changesBetween(base, options());
  const preview = (given, signal) => previewOf({ ...given, name, because: true }, given, viewer, signal);

  function update() {
    const draft = options(), isChanged = hasAny(changes());
    // Both lists are asked for each time, so that a rebuild cannot pass for a change's effect.
    let asked;
    live.load(async (signal) => {
      if (!saved) return empty("There is no such placement yet. Save makes it.");
      return previewList(await (asked = preview(base, signal)), base, viewer);
    });
    changed.load(async (signal) => {
      const list = await form.checked((isChanged || !saved) && preview(draft, signal));
      return list ? previewList(list, draft, viewer, await asked?.catch(() => undefined)) : empty("Change a rule to see what it does.");
    });
    fill(summary, (isChanged || !saved) && optionBadges(draft));
    fill(fromFile, inheritedBadges(inherited, draft));
    bar.show(isChanged);
  }

  function change(rule, value) {
    if (signal.aborted) return; // a half-typed box reports a change as its view is taken away
    const now = changesBetween(base, withChanges(options(), { [rule]: value }));
    remember({ changes: hasAny(now) ? JSON.stringify(now) : null });
    update();
  }

  const set = Object.fromEntries(Object.entries(options()).filter(([, value]) => isSet(value)));
  const form = new RuleForm([...rules.values()].filter((rule) => rule.name !== "list"), set, offered, change);
  const bar = actionBar(placement, changes, form, signal);
  const lists = columns("even",
    card("With your changes", { about: summary }, changed.element),
    card("As saved", { about: saved && h("span.in-force", optionBadges(saved)) }, live.element));
  const kind = field("What it lists", choice(Object.entries(LISTS), options().list, (list) => change("list", list)));
  const jump = button("See the lists", () => lists.scrollIntoView(), { class: "narrow" });
  update();
  return [
    failing && h("p.problem", `It is not working. ${inFormTerms(failing)}`),
    experiment && h("p.caution", "The experiment ", link(theirs(experiment), ["experiments", experiment]),
      " is running here. What you save reaches its arms too, and muddies its verdict."),
    columns("side-main", card("Rules", { tools: bar.deleting }, fromFile, h("div.rules", kind, form.element), jump), bar.element, lists),
  ];
}

export function placementView({ parts: [, name], signal }) {
  const picker = viewerPicker();
  async function draw(signal) {
    const [{ placements, inherited, failing }, running, described, offered] =
      await Promise.all([call("v1/placements", { signal }), runningOn(signal), description(), offeredAttributes(signal)]);
    const placement = { name, saved: own(placements, name), inherited, failing: own(failing, name), experiment: running.get(name) };
    const rules = new Map(Object.entries(described.components.schemas.Placement.properties).map(([rule, schema]) => [rule, ruleOf(rule, schema)]));
    return picker.withViewer(signal, (viewer) => editor(placement, rules, offered, viewer, signal));
  }
  const tools = link("Its results", ["results"], { placement: name });
  return [heading(theirs(name), { above: link("Placements", ["placements"], viewerQuery()), tools }), picker.element, loading(signal, draw)];
}
