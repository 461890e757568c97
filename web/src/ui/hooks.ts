import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

export interface Loaded<T> {
  /** The latest result, which is that of earlier inputs while `pending`. */
  value?: T;
  error?: string;
  pending: boolean;
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

export function useLoaded<T>(load: () => Promise<T>, inputs: unknown[]): Loaded<T> {
  const [state, setState] = useState<{ value?: T; error?: string; inputs?: unknown[] }>({});
  useEffect(() => {
    let wanted = true;
    load().then(
      (value) => {
        if (wanted) setState({ value, inputs });
      },
      (error: unknown) => {
        if (wanted) setState({ error: messageOf(error), inputs });
      },
    );
    return () => void (wanted = false);
  }, inputs);
  const pending = !state.inputs?.every((input, i) => Object.is(input, inputs[i]));
  return { value: state.value, error: pending ? undefined : state.error, pending };
}

export interface Size {
  width: number;
  height: number;
}

/** The inner size of the element that gets the reference; zero until it is laid out. */
export function useSize<T extends HTMLElement>(): [RefObject<T | null>, Size] {
  const ref = useRef<T>(null);
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return;
    const measure = () => {
      const { clientWidth: width, clientHeight: height } = element;
      setSize((old) => (old.width === width && old.height === height ? old : { width, height }));
    };
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    measure();
    return () => observer.disconnect();
  }, []);
  return [ref, size];
}
