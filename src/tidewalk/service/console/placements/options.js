// A placement's options, and changes to them. Changes are what an experiment's arm holds: null takes an option away,
// and false also switches off the one that the placement would inherit from the config file.
import { h } from "../core/dom.js";
import { badge } from "../parts/parts.js";
import { isSet, ruleBadges } from "../rules/rule-form.js";

const FILTERS = ["only_where", "without"];

export const LISTS = {
  recommend: "Chosen for the customer",
  similar: "Similar to the page's product",
  together: "Bought with the product or cart",
  popular: "What is popular",
  viewed: "Their own latest products",
  none: "Nothing: the list is off",
};

export const needsProduct = ({ list }) => list === "similar" || list === "together";

/** The value of that name in an answer's object, where "constructor" is a name like any other. */
export const own = (byName, name) => (Object.hasOwn(byName, name) ? byName[name] : null);

export function withChanges(options, changes) {
  const given = Object.entries({ ...options, ...changes }).filter(([, value]) => isSet(value) || value === false);
  return { list: "recommend", ...Object.fromEntries(given) };
}

/** Badges for the `inherited` options that a placement's own leave in force, or else nothing. */
export function inheritedBadges(inherited, options = {}) {
  const left = Object.entries(inherited).filter(([name]) => FILTERS.includes(name) || !Object.hasOwn(options, name));
  return left.length > 0 && h("p.in-force", "From the config file: ", ruleBadges(Object.fromEntries(left)));
}

// The form holds ids as text, and the service may give them as numbers.
const compared = (value) => JSON.stringify([value ?? []].flat().map(String));

export function changesBetween(before, after) {
  const names = Object.keys({ ...before, ...after }).filter((name) => compared(before[name]) !== compared(after[name]));
  return Object.fromEntries(names.map((name) => [name, after[name] ?? null]));
}

export const hasAny = (changes) => Object.keys(changes).length > 0;

/** Either may be null, for a placement that does not exist. */
export const areSame = (one, other) => (one && other ? !hasAny(changesBetween(one, other)) : one === other);

export const optionBadges = ({ list, ...rules }) => [list && badge(LISTS[list] ?? list, "info"), ruleBadges(rules)];
