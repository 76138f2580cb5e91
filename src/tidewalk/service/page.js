// Everything from the log goes into the page as text, never as markup.
const byId = (id) => document.getElementById(id);
const nameOf = (row) => row.title ?? row.item;
let user = "", tried = [], ranksBefore = null, latestRequest = 0;

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

async function call(path, body) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${byId("key").value}` };
  const response = await fetch(`v1/${path}`, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
  // Integer ids can be too large for a JavaScript number, so they keep their digits.
  const keepDigits = (key, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) ? context?.source ?? value : value;
  const answer = JSON.parse(await response.text(), keepDigits);
  if (response.status === 401) byId("key-field").hidden = false;
  if (!response.ok) throw new Error(answer.detail?.[0]?.msg ?? answer.detail);
  return answer;
}

const reported = (work) => async (event) => {
  event?.preventDefault();
  byId("message").textContent = "";
  try { await work(); } catch (error) { byId("message").textContent = error.message; }
};

function showHistory(events) {
  const days = new Map();
  for (const event of events) {
    const day = event.time.slice(0, 10);
    if (!days.has(day)) days.set(day, element("li")).get(day).append(element("div", day, "quiet"));
    days.get(day).append(element("div", nameOf(event) + (event.kind ? ` (${event.kind})` : "")));
  }
  byId("history").replaceChildren(...days.values());
  byId("history-note").textContent = events.length ? "The latest events first." : "No events yet, so they get what is popular.";
}

function movement(row) {
  if (!tried.length || !ranksBefore) return "";
  const before = ranksBefore.get(row.item);
  return before === undefined ? "new" : before > row.rank ? `▲ ${before - row.rank}` : "";
}

async function showList() {
  const request = ++latestRequest;
  const { items } = await call("visitors/recommendations", { user, items: tried.map((row) => row.item), because: true });
  if (request !== latestRequest) return;
  byId("list").replaceChildren(...items.map((row) => {
    const entry = element("li"), button = element("button");
    button.append(element("span", row.rank, "quiet"), element("b", nameOf(row)), element("span", movement(row), "moved"), element("span", row.because, "quiet"));
    button.onclick = reported(() => { tried.push(row); return showList(); });
    entry.append(button);
    return entry;
  }));
  byId("tried").replaceChildren(...tried.map((row) => {
    const chip = element("button", `${nameOf(row)} ✕`);
    chip.onclick = reported(() => { tried = tried.filter((other) => other !== row); return showList(); });
    return chip;
  }));
  ranksBefore = new Map(items.map((row) => [row.item, row.rank]));
}

async function suggestUsers() {
  const { users } = await call(`users?prefix=${encodeURIComponent(byId("user").value)}`);
  byId("users").replaceChildren(...users.map((id) => element("option", id)));
  return users;
}

const showUser = reported(async () => {
  byId("user").value ||= (await suggestUsers())[0];
  [user, tried, ranksBefore] = [byId("user").value, [], null];
  showHistory((await call(`users/${encodeURIComponent(user)}/events?n=40`)).events);
  await showList();
});

byId("pick").onsubmit = showUser;
byId("user").oninput = reported(suggestUsers);
showUser();
