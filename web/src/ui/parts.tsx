// The small parts that views are built of.
import type { ComponentChildren } from "preact";
import { fitNames, measurer } from "./fit";
import type { Loaded } from "./hooks";

/** Goes above whatever is drawn from a table that may have been cut short. */
export function CutBanner({ cut }: { cut: string }) {
  return cut ? <p class="banner problem">{cut}</p> : null;
}

interface CardProps {
  title?: ComponentChildren;
  about?: string;
  tools?: ComponentChildren;
  children?: ComponentChildren;
  class?: string;
}

export function Card({ title, about, tools, children, class: more = "" }: CardProps) {
  return (
    <section class={`card ${more}`}>
      {Boolean(title ?? tools) && (
        <header>
          <div>
            {title && <h2>{title}</h2>}
            {about && (
              <p class="muted">
                <Prose text={about} />
              </p>
            )}
          </div>
          <div class="tools">{tools}</div>
        </header>
      )}
      {children}
    </section>
  );
}

/** Our own help text, which marks code with backquotes. */
export function Prose({ text }: { text: string }) {
  return <>{text.split("`").map((part, i) => (i % 2 ? <code>{part}</code> : part))}</>;
}

export function Problem({ message }: { message: string }) {
  return (
    <p class="banner problem" role="alert">
      {message}
    </p>
  );
}

export function Waiting({ text = "Reading…" }: { text?: string }) {
  return (
    <p class="waiting" aria-busy="true">
      {text}
    </p>
  );
}

interface AwaitProps<T> {
  loaded: Loaded<T | undefined>;
  children: (value: T) => ComponentChildren;
}

export function Await<T>({ loaded, children }: AwaitProps<T>) {
  if (loaded.error !== undefined) return <Problem message={loaded.error} />;
  if (loaded.value === undefined) return loaded.pending ? <Waiting /> : null;
  return (
    <div class="contents" aria-busy={loaded.pending}>
      {children(loaded.value)}
    </div>
  );
}

interface ChoiceProps {
  label: string;
  value: string;
  /** Each value, and what to call it. */
  options: (readonly [string, string])[];
  onChange: (value: string) => void;
}

export function Picker({ label, value, options, onChange }: ChoiceProps) {
  return (
    <label class="picker">
      <span>{label}</span>
      <select aria-label={label} value={value} onChange={(event) => onChange(event.currentTarget.value)}>
        {options.map(([value, name]) => (
          <option value={value}>{name}</option>
        ))}
      </select>
    </label>
  );
}

export function Segments({ label, value, options, onChange }: ChoiceProps) {
  return (
    <div class="segments" role="group" aria-label={label}>
      {options.map(([each, name]) => (
        <button aria-pressed={each === value} onClick={() => onChange(each)}>
          {name}
        </button>
      ))}
    </div>
  );
}

export function Toggle({ label, on, onChange }: { label: string; on: boolean; onChange: (on: boolean) => void }) {
  return (
    <button aria-pressed={on} onClick={() => onChange(!on)}>
      {label}
    </button>
  );
}

interface SearchProps {
  label: string;
  value: string;
  onInput: (value: string) => void;
  onEnter?: (backwards: boolean) => void;
}

export function Search({ label, value, onInput, onEnter }: SearchProps) {
  return (
    <input
      type="search"
      placeholder={label}
      aria-label={label}
      spellcheck={false}
      value={value}
      onInput={(event) => onInput(event.currentTarget.value)}
      onKeyDown={(event) => {
        if (event.key === "Enter") onEnter?.(event.shiftKey);
      }}
    />
  );
}

export interface LegendItem {
  name: string;
  colour: string;
}

interface LegendProps {
  items: LegendItem[];
  hidden?: string[];
  /** Makes the items buttons that hide and show their series. */
  onChange?: (hidden: string[]) => void;
}

/** For one name. It fits a phone. */
const LEGEND_ROOM = 300;

export function Legend({ items, hidden = [], onChange }: LegendProps) {
  const toggled = (name: string) =>
    hidden.includes(name) ? hidden.filter((each) => each !== name) : [...hidden, name];
  const names = fitNames(
    items.map(({ name }) => name),
    LEGEND_ROOM,
    measurer(12),
  );
  return (
    <div class="legend">
      {items.map(({ name, colour }, i) => {
        const label = (
          <>
            <i class="swatch" style={{ background: colour }} />
            <span title={name}>{names[i]}</span>
          </>
        );
        return onChange ? (
          <button aria-pressed={!hidden.includes(name)} onClick={() => onChange(toggled(name))}>
            {label}
          </button>
        ) : (
          <span>{label}</span>
        );
      })}
    </div>
  );
}

export function Tiles({ tiles }: { tiles: [label: string, figure: string, note?: string][] }) {
  return (
    <dl class="tiles">
      {tiles.map(([label, figure, note]) => (
        <div>
          <dt>{label}</dt>
          <dd title={figure}>{figure}</dd>
          {note && (
            <dd class="muted" title={note}>
              {note}
            </dd>
          )}
        </div>
      ))}
    </dl>
  );
}

export function Tabs({ tabs, current }: { tabs: { id: string; name: string; href: string }[]; current: string }) {
  if (tabs.length < 2) return null;
  return (
    <nav class="tabs" aria-label="Parts of this view">
      {tabs.map(({ id, name, href }) => (
        <a href={href} aria-current={id === current ? "page" : undefined}>
          {name}
        </a>
      ))}
    </nav>
  );
}
