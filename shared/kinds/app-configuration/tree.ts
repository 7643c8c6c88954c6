import { encode } from '../../template/bytes.ts';
import { dict, is, list, type Dict, type Value } from '../../template/values.ts';

interface Node {
  value: Value;
  children: Map<string, Node>;
}

/**
 * Nests values by the parts of their keys, and merges JSON values in. As upstream, a node with children loses
 * its own value, an empty list or object becomes null, and children named 0 to n-1 become a list.
 */
export function nest(entries: [path: string[], value: Value][]): Dict {
  const root: Node = { value: null, children: new Map() };
  for (const [path, value] of entries) insert(path.map(encode).reduce(childOf, root), value);
  return dict([...root.children].map(([name, node]) => [name, valueOf(node)]));
}

function childOf({ children }: Node, name: string): Node {
  const child = children.get(name) ?? { value: null, children: new Map() };
  children.set(name, child);
  return child;
}

function insert(node: Node, value: Value): void {
  if (is(value, 'dict')) for (const [name, item] of value.entries) insert(childOf(node, name), item);
  else if (is(value, 'list'))
    for (const [index, item] of value.items.entries()) insert(childOf(node, `${index}`), item);
  else node.value = value;
}

function valueOf({ value, children }: Node): Value {
  if (children.size === 0) return value;
  const items = Array.from({ length: children.size }, (_, index) => children.get(`${index}`));
  return items.every((item) => item !== undefined)
    ? list(items.map(valueOf))
    : dict([...children].map(([name, node]) => [name, valueOf(node)]));
}
