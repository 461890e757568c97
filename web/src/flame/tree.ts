// Call trees, and the ways to turn them. Nothing here recurses, as stacks have any depth.
import type { Table } from "../data/table";

/** Turning a tree follows no stack further than this. */
const DEEPEST_TURNED = 400;

/** Node 0 is the root, and a parent comes before its children. Each weight has a twin in the profile compared with. */
export class Tree {
  readonly parents = [0];
  readonly names: string[];
  readonly self = [0];
  readonly selfBefore = [0];
  readonly children: (Map<string, number> | undefined)[] = [undefined];
  total: number[] = [];
  totalBefore: number[] = [];

  constructor(root: string) {
    this.names = [root];
  }

  child(parent: number, name: string): number {
    const known = (this.children[parent] ??= new Map<string, number>());
    let node = known.get(name);
    if (node === undefined) {
      known.set(name, (node = this.names.length));
      this.parents.push(parent);
      this.names.push(name);
      this.self.push(0);
      this.selfBefore.push(0);
      this.children.push(undefined);
    }
    return node;
  }

  /** Adds the rows of a table that has a column `path`. */
  add(table: Table, weight: string, into: number[]): void {
    const nodes = [0];
    for (let path = 1; path < table.paths.parents.length; path++)
      nodes.push(this.child(nodes[table.paths.parents[path]], table.leafName(path)));
    const [paths, weights] = [table.column("path"), table.column(weight)];
    for (let row = 0; paths && weights && row < table.rowCount; row++)
      if (weights.cells[row] > 0) into[nodes[paths.cells[row] || 0]] += weights.cells[row];
  }

  /** Sets the totals, once all is added. */
  sum(): this {
    [this.total, this.totalBefore] = [[...this.self], [...this.selfBefore]];
    for (let node = this.names.length - 1; node > 0; node--) {
      this.total[this.parents[node]] += this.total[node];
      this.totalBefore[this.parents[node]] += this.totalBefore[node];
    }
    return this;
  }

  /** Those with any weight, the heaviest first. */
  childrenOf(node: number): number[] {
    const children = [...(this.children[node]?.values() ?? [])].filter((child) => this.total[child] > 0);
    return children.sort((a, b) => this.total[b] - this.total[a]);
  }

  pathTo(node: number): string[] {
    const names = [];
    for (; node; node = this.parents[node]) names.push(this.names[node]);
    return names.reverse();
  }

  /** The node at the end of the names, or as far as they lead. */
  find(names: string[]): number {
    let node = 0;
    for (const name of names) {
      const child = this.children[node]?.get(name);
      if (child === undefined || !this.total[child]) break;
      node = child;
    }
    return node;
  }

  /** The nodes that pass the test and lie below none that does, so that their totals add up. */
  outermost(test: (name: string) => boolean): number[] {
    const within = new Uint8Array(this.names.length);
    const found = [];
    for (let node = 1; node < this.names.length; node++) {
      within[node] = within[this.parents[node]];
      if (!within[node] && test(this.names[node])) within[node] = +(found.push(node) > 0);
    }
    return found;
  }
}

function addUpwards(to: Tree, from: Tree, node: number, weight: number, weightBefore: number) {
  let at = 0;
  for (let depth = 0; node && depth < DEEPEST_TURNED; node = from.parents[node], depth++)
    at = to.child(at, from.names[node]);
  to.self[at] += weight;
  to.selfBefore[at] += weightBefore;
}

/** Where time is spent first, and then who called that. */
export function inverted(tree: Tree): Tree {
  const turned = new Tree(tree.names[0]);
  tree.self.forEach((weight, node) => {
    if (weight || tree.selfBefore[node]) addUpwards(turned, tree, node, weight, tree.selfBefore[node]);
  });
  return turned.sum();
}

export function callers(tree: Tree, name: string): Tree {
  const turned = new Tree(name);
  for (const node of tree.outermost((each) => each === name))
    addUpwards(turned, tree, tree.parents[node], tree.total[node], tree.totalBefore[node]);
  return turned.sum();
}

export function callees(tree: Tree, name: string): Tree {
  const merged = new Tree(name);
  const places = new Int32Array(tree.names.length).fill(-1);
  for (let node = 1; node < tree.names.length; node++) {
    const above = places[tree.parents[node]];
    if (above < 0 && tree.names[node] !== name) continue;
    places[node] = above < 0 ? 0 : merged.child(above, tree.names[node]);
    merged.self[places[node]] += tree.self[node];
    merged.selfBefore[places[node]] += tree.selfBefore[node];
  }
  return merged.sum();
}

export interface Box {
  node: number;
  depth: number;
  x: number;
  width: number;
}

/** The boxes that are wide enough to see, with `zoomed` across the whole width and its nearest callers above it. */
export function layOut(tree: Tree, zoomed: number, width: number, mostDepth: number): Box[] {
  const above = [zoomed];
  while (above[0] && above.length < 6) above.unshift(tree.parents[above[0]]);
  above[0] = 0;
  const boxes = above.map((node, depth) => ({ node, depth, x: 0, width }));
  const scale = width / (tree.total[zoomed] || 1);
  for (let next = boxes.length - 1; next < boxes.length; next++) {
    const { node, depth } = boxes[next];
    let { x } = boxes[next];
    for (const child of depth + 1 < mostDepth ? tree.childrenOf(node) : []) {
      const wide = tree.total[child] * scale;
      if (wide < 0.4) break;
      boxes.push({ node: child, depth: depth + 1, x, width: wide });
      x += wide;
    }
  }
  return boxes;
}
