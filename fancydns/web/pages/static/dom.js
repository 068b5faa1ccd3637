// Building elements and talking to the console. Text only ever enters the page as text nodes.

/** An element. `on…` attributes are listeners; false, null and undefined are left out. */
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat().filter((child) => child !== false && child != null));
  return node;
}

export function button(label, onclick, attributes = {}) {
  return element("button", { type: "button", onclick, ...attributes }, label);
}

export function toast(text, tone = "good") {
  const note = element("div", { class: `notice ${tone}` }, text);
  document.querySelector(".toasts").append(note);
  setTimeout(() => note.remove(), tone === "good" ? 6000 : 15000);
}

/** POSTs an object as JSON, or form fields. Never throws: the reply has `ok`, and `error` if it is not. */
export async function post(url, body) {
  const isForm = body instanceof URLSearchParams;
  const headers = { Accept: "application/json", "X-CSRF-Token": document.body.dataset.csrf };
  if (!isForm) headers["Content-Type"] = "application/json";
  try {
    const reply = await fetch(url, { method: "POST", headers, body: isForm ? body : JSON.stringify(body) });
    const data = await reply.json().catch(() => ({ error: `The server answered with status ${reply.status}.` }));
    return { ...data, ok: reply.ok && !data.error, status: reply.status };
  } catch {
    return { ok: false, status: 0, error: "The console cannot be reached." };
  }
}

/** Takes a new CSRF token, after the user has signed in again in another tab. */
export async function renewToken() {
  const reply = await fetch(`${document.body.dataset.root}session`, { headers: { Accept: "application/json" } }).catch(() => null);
  if (reply?.ok) document.body.dataset.csrf = (await reply.json()).csrf;
}
