// A view of one customer or product shows nothing else until it is known to exist.
import { call } from "./api.js";
import { h, theirs } from "./dom.js";
import { link, note } from "./parts.js";

/** What `draw` makes of the answer at `path`, or else that there is no such `noun`. */
export async function ifThere(noun, id, path, signal, draw) {
  let found;
  try {
    found = await call(path, { signal });
  } catch (error) {
    if (error.status !== 404) throw error;
    return h("div.card.missing", { role: "alert" },
      h("h2", `No such ${noun}`),
      note(`No ${noun} has the id “`, theirs(id), "”. Ids are exact, capitals included."),
      link(`Search for a ${noun} like it`, [`${noun}s`], { q: id }));
  }
  signal.throwIfAborted();
  return draw(found);
}
