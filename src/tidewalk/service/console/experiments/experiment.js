// One experiment: its verdict and figures, and keeping an arm.
import { go } from "../core/address.js";
import { call, experimentPath, ifMissing } from "../core/api.js";
import { button, h, theirs } from "../core/dom.js";
import { amount, counted, day, percent, signedPercent } from "../core/format.js";
import { loading } from "../core/region.js";
import { ask } from "../parts/dialog.js";
import { announce, badge, card, columns, heading, link, note, table } from "../parts/parts.js";
import { hasAny } from "../placements/options.js";
import { undoably } from "../placements/saving.js";
import { changeBadges, changesOf } from "./arms.js";
import { isRunning } from "./running.js";

const MEASURES = {
  value: { title: "Value per person", figure: "Mean", about: "All that they bought from their first list on, less returns.", format: amount },
  buyers: { title: "People who bought", figure: "Share", about: "Anything at all, from their first list on.", format: percent },
};

function lift({ lift, low, high }) {
  if (lift == null) return "–";
  const range = (low ?? -1) <= -1 && high == null ? "too early to say"
    : high == null ? `likely ${signedPercent(low)} or more`
    : low == null ? `likely ${signedPercent(high)} or less`
    : `likely ${signedPercent(low)} to ${signedPercent(high)}`;
  return [signedPercent(lift), note(range)];
}

function measureCard({ title, about, figure, format }, rows) {
  return card(title, { about }, table([
    ["Arm", ({ arm }) => theirs(arm)],
    [figure, ({ mean }) => (mean == null ? "–" : format(mean)), "number"],
    ["Against the control", (row) => (row === rows[0] ? note("the control") : lift(row)), "number"],
  ], rows));
}

/** Ends it, and saves the arm `kept`, if any, in the placement. */
function askToEnd({ name, placement, arms, winner }, kept, signal) {
  async function work() {
    await undoably(placement, () => call(experimentPath(name), { method: "DELETE", query: { keep: kept } }));
    announce(kept == null ? "The experiment has ended." : ["Everyone now gets ", theirs(kept), ". The placement's page can undo that."]);
    if (!signal.aborted) go(["experiments", name]);
  }
  const doubt = winner == null ? "There is no clear winner so far." : winner !== kept && ["The winner is ", theirs(winner), "."];
  const words = kept == null
    ? { title: "End this experiment?", verb: "End it" }
    : { title: ["Keep ", theirs(kept), "?"], verb: "Keep it" };
  ask({ ...words, work },
    doubt && h("p.caution", doubt),
    h("p", "The experiment ends for good, and its verdict stays here. In ", theirs(placement), ", everyone then gets:"),
    changeBadges(kept == null ? {} : changesOf(arms[kept])));
}

function armsCard(experiment, signal) {
  const { placement, arms, rows, winner, kept } = experiment;
  const entry = (arm, place) => {
    const changes = changesOf(arms[arm]), { people } = rows.find((row) => row.arm === arm);
    const preview = link("See its list", ["placements", placement], { changes: hasAny(changes) ? JSON.stringify(changes) : null });
    const keep = isRunning(experiment) && button("Keep", () => askToEnd(experiment, arm, signal), { "aria-label": `Keep ${arm}` });
    return h("li",
      h("div",
        h("p", h("b", theirs(arm)), " ", place === 0 && badge("Control"), " ", arm === winner && badge("Winner", "good"), " ", arm === kept && badge("Kept", "info")),
        note(`${counted(people, "person", "people")}, from a share of ${percent(arms[arm].share)}`),
        changeBadges(changes)),
      h("div.tools", preview, keep));
  };
  // In the order of the rows, since an object puts names like "2" first.
  return card("Arms", {}, h("ul.arms", [...new Set(rows.map(({ arm }) => arm))].map(entry)));
}

function report(experiment, signal) {
  const { placement, started, ended, kept, verdict, winner, rows, notes = [] } = experiment;
  const [finding, ...reasoning] = verdict.split(/(?<=\.) /);
  const about = [
    "On ", link(theirs(placement), ["placements", placement]),
    ended ? `, from ${day(started)} to ${day(ended)}.` : `, since ${day(started)}. It is safe to look as often as you like.`,
    kept != null && [" The arm ", theirs(kept), " was kept."],
  ];
  const tools = isRunning(experiment) ? button("End it", () => askToEnd(experiment, null, signal)) : badge("Ended");
  const keep = isRunning(experiment) && winner != null && button("Keep the winner", () => askToEnd(experiment, winner, signal), { class: "primary" });
  return [
    card("Verdict", { about, tools },
      h("p.verdict", h("b", finding), " ", reasoning.join(" ")),
      notes.map((text) => note(theirs(text))),
      keep && h("p", keep)),
    columns("even", Object.entries(MEASURES).map(([name, measure]) => measureCard(measure, rows.filter((row) => row.measure === name)))),
    note("Means and shares are as counted. Comparisons also allow for what each person had bought before, so they can differ from the plain ratio."),
    armsCard(experiment, signal),
  ];
}

export function experimentView({ parts: [, name], signal }) {
  async function draw(signal) {
    const found = await call(experimentPath(name), { signal }).catch(ifMissing(null));
    return found ? report(found, signal) : h("div.card.missing", { role: "alert" }, h("h2", "No such experiment"));
  }
  return [heading(theirs(name), { above: link("Experiments", ["experiments"]) }), loading(signal, draw)];
}
