// Every experiment, with the verdicts of those that are running.
import { call, experimentPath } from "../core/api.js";
import { h, theirs } from "../core/dom.js";
import { day } from "../core/format.js";
import { loading } from "../core/region.js";
import { card, heading, link, note, table } from "../parts/parts.js";
import { allExperiments, isRunning } from "./running.js";

function runningCard({ name, placement, started }, signal) {
  const verdict = async (signal) => h("p", theirs((await call(experimentPath(name), { signal })).verdict));
  const about = ["On ", link(theirs(placement), ["placements", placement]), `, since ${day(started)}.`];
  return card(link(theirs(name), ["experiments", name]), { about }, loading(signal, verdict));
}

const ENDED = [
  ["Experiment", ({ name }) => link(theirs(name), ["experiments", name])],
  ["Placement", ({ placement }) => theirs(placement)],
  ["Arm kept", ({ kept }) => (kept == null ? "–" : theirs(kept))],
  ["Started", ({ started }) => day(started), "date wide"],
  ["Ended", ({ ended }) => day(ended), "date"],
];

export function experimentsView({ signal }) {
  async function draw(signal) {
    const all = await allExperiments(signal), running = all.filter(isRunning), ended = all.filter((one) => !isRunning(one));
    const how = note("To start one, open a ", link("placement", ["placements"]), ", change its rules and choose “Test it first”.");
    return [
      running.length ? [running.map((one) => runningCard(one, signal)), how] : h("div.card.missing", h("h2", "No experiment is running"), how),
      ended.length > 0 && card("Ended", {}, table(ENDED, ended)),
    ];
  }
  const below = "An experiment splits a placement's people at random, so it shows what a change causes.";
  return [heading("Experiments", { below }), loading(signal, draw)];
}
