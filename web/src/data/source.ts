// Where packs come from: elements of this file, or the server that sent the page. Both know them by the same names.
import { type Pack, unpack } from "./pack";

export const isServed = document.documentElement.dataset.source === "server";

// While the file is still being read, an element is whole once another follows it.
async function wholeElement(id: string): Promise<HTMLElement> {
  for (;;) {
    const element = document.getElementById(id);
    if (element?.nextSibling) return element;
    if (document.readyState !== "loading") throw new Error("A part of this report is missing. Was the file cut short?");
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
}

async function fromFile(name: string): Promise<Blob> {
  const binary = atob((await wholeElement(name)).textContent);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Blob([bytes]);
}

async function fromServer(name: string, body?: string, signal?: AbortSignal): Promise<Blob> {
  const response = await fetch(name, { method: body === undefined ? "GET" : "POST", body, signal }).catch(() => {
    throw new Error("The server does not answer. Is tracelode serve still running?");
  });
  if (!response.ok) throw new Error((await response.text()).trim());
  return new Blob([await response.arrayBuffer()]);
}

/** The signal hangs up, on which the server stops what it was doing for a query. */
export async function getPack(name: string, body?: string, signal?: AbortSignal): Promise<Pack> {
  return unpack(await (isServed ? fromServer(name, body, signal) : fromFile(name)));
}

/** Remembers the latest results, but no failure. */
export class Recent<T> {
  private readonly kept = new Map<string, Promise<T>>();

  constructor(private readonly most: number) {}

  get(key: string, load: () => Promise<T>): Promise<T> {
    const result = this.kept.get(key) ?? load();
    if (!this.kept.delete(key)) result.catch(() => this.kept.delete(key));
    this.kept.set(key, result);
    for (const oldest of this.kept.keys()) {
      if (this.kept.size <= this.most) break;
      this.kept.delete(oldest);
    }
    return result;
  }
}
