// Light or dark, and the colours of charts. Hues are told apart with any of the common kinds of colour blindness.
import { useEffect, useState } from "preact/hooks";

export const SERIES = [
  "#3b7dd8",
  "#e69f00",
  "#12a383",
  "#cc79a7",
  "#6cc1ee",
  "#d55e00",
  "#8a6fd1",
  "#c9c04a",
  "#1d5c7a",
  "#a3714f",
];
export const NEUTRAL = "#a4adba";
export const GREW = "#d55e00";
export const SHRANK = "#3b7dd8";

export const seriesColour = (index: number): string => SERIES[index % SERIES.length];

/** Light enough for dark text in either theme. */
const SPAN_COLOURS = [
  "#8fb8f0",
  "#f2c46d",
  "#7fd1b9",
  "#e3a9c9",
  "#a5d8f3",
  "#f0a57c",
  "#bcaaec",
  "#d9d484",
  "#9cc7cf",
  "#d2b49c",
  "#a9b9e8",
  "#b4d99a",
];
export const SPAN_INK = "#14202e";

export function nameColour(name: string): string {
  let hash = 2166136261;
  for (let i = 0; i < Math.min(name.length, 200); i++) {
    const code = name.charCodeAt(i);
    if (code < 48 || code > 57) hash = Math.imul(hash ^ code, 16777619); // so that numbered steps look alike
  }
  return SPAN_COLOURS[(hash >>> 8) % SPAN_COLOURS.length];
}

const channel = (colour: string, at: number) => parseInt(colour.slice(at, at + 2), 16);

/** Dark or white, whichever can be read on the colour. */
export const inkOn = (colour: string): string =>
  0.3 * channel(colour, 1) + 0.59 * channel(colour, 3) + 0.11 * channel(colour, 5) > 130 ? SPAN_INK : "#ffffff";

export function mix(from: string, to: string, amount: number): string {
  const channels = [1, 3, 5].map((at) =>
    Math.round(channel(from, at) + (channel(to, at) - channel(from, at)) * amount),
  );
  return `#${channels.map((value) => value.toString(16).padStart(2, "0")).join("")}`;
}

const INKS = ["surface", "sunken", "line", "text", "muted", "accent"] as const;
export type Theme = Record<(typeof INKS)[number], string> & { isDark: boolean; font: string };

const root = document.documentElement;
const preference = matchMedia("(prefers-color-scheme: dark)");
const listeners = new Set<(theme: Theme) => void>();

function apply(isDark: boolean): Theme {
  root.dataset.theme = isDark ? "dark" : "light";
  const style = getComputedStyle(root);
  const inks = INKS.map((name) => [
    name,
    style
      .getPropertyValue(`--${name}`)
      .trim()
      .replace(/^#(.)(.)(.)$/, "#$1$1$2$2$3$3"),
  ]);
  return { ...(Object.fromEntries(inks) as Theme), isDark, font: style.fontFamily };
}

let theme = apply(preference.matches);

export function setDark(isDark: boolean): void {
  theme = apply(isDark);
  for (const listener of listeners) listener(theme);
}

preference.addEventListener("change", () => setDark(preference.matches));

export function useTheme(): Theme {
  const [, setTheme] = useState(theme);
  useEffect(() => {
    listeners.add(setTheme);
    return () => void listeners.delete(setTheme);
  }, []);
  return theme;
}

/** From little to much, rising in contrast with the page. */
export function heatColour({ isDark }: Theme, amount: number): string {
  const stops = isDark ? ["#1b2635", "#2f62a8", "#f5d272"] : ["#eef3fb", "#6fa3e6", "#132c66"];
  return amount < 0.5 ? mix(stops[0], stops[1], amount * 2) : mix(stops[1], stops[2], amount * 2 - 1);
}
