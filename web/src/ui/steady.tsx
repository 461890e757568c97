// Keeps the page still while a filter is typed or rows are sorted.
import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import type { Arrangement } from "./arrangement";
import { useSize } from "./hooks";

interface Props {
  arrangement: Arrangement;
  /** Anything else that changes the height for good. */
  of?: string;
  children: ComponentChildren;
}

/** A new order or filter does not make it shorter, so what is around it stays where it is. */
export function Steady({ arrangement: { table, sort, filter }, of, children }: Props) {
  const [box, { width }] = useSize<HTMLDivElement>();
  const last = useRef({ table, of, width, sort, filter, height: 0 });
  const before = last.current;
  let { height } = before;
  if (before.table !== table || before.of !== of || before.width !== width) height = 0;
  else if (before.sort !== sort || before.filter !== filter) height = box.current?.getBoundingClientRect().height ?? 0;
  last.current = { table, of, width, sort, filter, height };
  return (
    <div ref={box} class="steady" style={{ minHeight: `${height}px` }}>
      {children}
    </div>
  );
}
