// What every view needs to know of the served log. It is asked for once.
import { call } from "./api.js";

function once(path) {
  let answer;
  return () => (answer ??= call(path).catch((error) => {
    answer = undefined;
    throw error;
  }));
}

export const shop = once("v1/overview");
export const description = once("openapi.json");

/** In a log of views alone, those are what lists aim at. */
export const chosenName = ({ has_goals }) => (has_goals ? "Sales" : "Events");
