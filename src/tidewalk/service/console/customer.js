// One customer.
import { userPath } from "./api.js";
import { theirs } from "./dom.js";
import { ago, day, number, rolesIn } from "./format.js";
import { historyCard } from "./history.js";
import { ifThere } from "./missing.js";
import { columns, heading, link, tile, tiles } from "./parts.js";
import { loading } from "./region.js";
import { listCard } from "./what-if.js";

export function customerView({ parts: [, user], signal }) {
  const draw = (summary) => [
    tiles(
      rolesIn(summary.events).map(([role, name]) => tile(name, number(summary.events[role]))),
      tile("First seen", day(summary.first)),
      tile("Last seen", day(summary.last), summary.in_visit ? "in a visit now" : ago(summary.last))),
    columns("main-side", listCard(summary.user, signal), historyCard(summary, signal)),
  ];
  return [
    heading(theirs(user), { above: link("Customers", ["customers"]) }),
    loading(signal, (signal) => ifThere("customer", user, userPath(user), signal, draw)),
  ];
}
