// Calls to the server as the person who is signed in.

export function csrfToken() {
  return document.cookie.match(/(?:^|; )csrftoken=([^;]*)/)?.[1] ?? "";
}

/** Sends `body` as JSON; a string is taken to be JSON already. Status 0 means that no answer came. */
export async function api(method, url, body) {
  try {
    const response = await fetch(url, {
      method,
      headers: { "Content-Type": "application/json", "X-CSRFToken": csrfToken() },
      body: typeof body === "string" ? body : JSON.stringify(body),
      signal: AbortSignal.timeout(30_000),
    });
    const isJson = response.headers.get("Content-Type")?.includes("json") && response.status !== 204;
    return { ok: response.ok, status: response.status, data: isJson ? await response.json() : null };
  } catch {
    return { ok: false, status: 0, data: null };
  }
}
