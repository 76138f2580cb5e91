// What text boxes suggest.
import { call } from "./api.js";
import { theirs } from "./dom.js";
import { productName } from "./parts.js";
import { shop } from "./shop.js";

const MOST = 8;

export async function customers(q, signal, n = MOST) {
  const { users } = await call("v1/search/users", { query: { q, n }, signal });
  return users.map(({ user }) => ({ value: user, label: theirs(user) }));
}

export async function products(q, signal, n = MOST) {
  const { items } = await call("v1/search/items", { query: { q, n }, signal });
  return items.map((row) => ({ value: row.item, label: productName(row) }));
}

const among = (wordsOf) => async (text) => {
  const found = wordsOf(await shop()).filter((word) => word.toLowerCase().includes(text.toLowerCase()));
  return found.slice(0, MOST).map((value) => ({ value }));
};
export const tags = among((served) => served.tags);
export const attributes = among((served) => Object.keys(served.attributes));

export async function anything(text, signal) {
  const [items, users] = await Promise.all([products(text, signal, 5), customers(text, signal, 5)]);
  const all = [
    ...items.map((option) => ({ ...option, hint: "Product", section: "products" })),
    ...users.map((option) => ({ ...option, hint: "Customer", section: "customers" })),
  ];
  return all.sort((a, b) => (b.value === text) - (a.value === text));
}
