import { createSocket, type Socket } from 'node:dgram';
import { once } from 'node:events';

const HEADER_BYTES = 12;

/** Answers SRV questions from `records`, and any other name with NXDOMAIN. */
export async function serveSrv(records: ReadonlyMap<string, string[]>): Promise<Socket> {
  const socket = createSocket('udp4', (query, { port, address }) => {
    const labels: string[] = [];
    let end = HEADER_BYTES;
    for (let length = query[end++]!; length > 0; end += length, length = query[end++]!)
      labels.push(query.toString('latin1', end, end + length));
    const targets = records.get(labels.join('.').toLowerCase()) ?? [];
    const answers = targets.map((target) => {
      const name = Buffer.from(
        `${target.replace(/\.?([^.]+)/g, (_, label) => String.fromCharCode(label.length) + label)}\0`,
        'latin1',
      );
      // A pointer to the question's name, type SRV, class IN, a lifetime of 0, then priority, weight and port.
      return Buffer.concat([
        Buffer.of(0xc0, HEADER_BYTES, 0, 33, 0, 1, 0, 0, 0, 0, 0, 6 + name.length, 0, 0, 0, 0, 1, 0xbb),
        name,
      ]);
    });
    const header = Buffer.of(
      query[0]!,
      query[1]!,
      0x81,
      targets.length > 0 ? 0x80 : 0x83,
      0,
      1,
      0,
      targets.length,
      0,
      0,
      0,
      0,
    );
    socket.send(Buffer.concat([header, query.subarray(HEADER_BYTES, end + 4), ...answers]), port, address);
  });
  await once(socket.bind(0, '127.0.0.1'), 'listening');
  return socket;
}
