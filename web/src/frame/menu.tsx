// The menu of views. On a phone it is one row that scrolls, and a button unfolds it.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Route } from "../route";
import type { View } from "../views/views";

export function Menu({ views, current, route }: { views: View[]; current?: View; route: Route }) {
  const [isUnfolded, setUnfolded] = useState(false);
  const menu = useRef<HTMLElement>(null);
  const toggle = useRef<HTMLButtonElement>(null);
  useLayoutEffect(() => {
    // Not scrollIntoView, which would also scroll a notebook that has the page in a frame.
    const link = menu.current?.querySelector<HTMLElement>("[aria-current]");
    const list = link?.parentElement;
    if (!link || !list) return;
    list.scrollLeft = link.offsetLeft - (list.clientWidth - link.offsetWidth) / 2;
    if (link.offsetTop + link.offsetHeight > list.scrollTop + list.clientHeight) list.scrollTop = link.offsetTop;
  }, [current, isUnfolded]);
  return (
    <nav
      ref={menu}
      class={isUnfolded ? "menu unfolded" : "menu"}
      aria-label="Views"
      onKeyDown={(event) => {
        if (event.key !== "Escape" || !isUnfolded) return;
        setUnfolded(false);
        toggle.current?.focus();
      }}
    >
      <span class="brand">
        <svg viewBox="0 0 20 20" aria-hidden="true">
          <path d="M1 2h18v4H1z" fill="#3b7dd8" />
          <path d="M1 8h7v4H1z" fill="#6cc1ee" />
          <path d="M10 8h9v4h-9zM12 14h5v4h-5z" fill="#e69f00" />
        </svg>
        tracelode
      </span>
      {views.length > 0 && (
        <button ref={toggle} aria-label="All views" aria-expanded={isUnfolded} onClick={() => setUnfolded(!isUnfolded)}>
          <svg viewBox="0 0 16 16" aria-hidden="true" stroke="currentColor" stroke-width="1.6" stroke-linecap="round">
            <path d={isUnfolded ? "M3 3l10 10M13 3L3 13" : "M2 3.5h12M2 8h12M2 12.5h12"} />
          </svg>
        </button>
      )}
      <div>
        {views.map((view, i) => (
          <>
            {view.group !== (views[i - 1]?.group ?? "") && <small>{view.group}</small>}
            <a
              key={view.id}
              href={route.to(view.id)}
              aria-current={view === current ? "page" : undefined}
              onClick={() => setUnfolded(false)}
            >
              {view.name}
            </a>
          </>
        ))}
      </div>
    </nav>
  );
}
