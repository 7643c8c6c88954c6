import type { Once } from '../../http/once.ts';
import type { Reply } from '../../http/transport.ts';
import type { Folder } from './address.ts';
import type { Server } from './login.ts';

/** A logged-in conversation with one server. */
export interface Session extends Server {
  /** Already scoped to this server and credential. */
  once: Once;
  get(path: string): Promise<Reply>;
}

/** What a server has under one name. "Absent" and "denied" are answers; anything else is thrown. */
export type Lookup = Buffer | 'absent' | 'denied';

/** Gives one lookup for each name, in their order. */
export type FolderReader = (session: Session, folder: Folder, names: string[]) => Promise<Lookup[]>;
