import { createHash } from 'node:crypto';
import { Failure } from '../../base/failure.ts';
import { quote } from '../../base/text.ts';
import { MINUTE_MS, type Clock } from '../../base/time.ts';
import { ExpiringCache } from '../../http/expiring.ts';
import type { Once } from '../../http/once.ts';
import type { Remote } from '../../http/outbound.ts';
import type { Reply } from '../../http/transport.ts';
import { describeFolder, type Folder } from './address.ts';
import type { Credential } from './credentials.ts';
import { detectDialect, type Dialect } from './dialect.ts';
import type { Lookup, Session } from './folder-reader.ts';
import { readInfisical } from './infisical.ts';
import { logIn, type Login, type Server, type Token } from './login.ts';
import { readNative } from './native.ts';
import { bodyOf, LoginFailure } from './replies.ts';

export interface KmsRead {
  remote: Remote;
  prefix: string;
  /** Asked of the server unless given. */
  dialect: Dialect | undefined;
  credential: Credential;
  folder: Folder;
  names: string[];
  /** Refuse a project other than the credential's own where the server would silently read that one. */
  checkProject: boolean;
  once: Once;
}

const DIALECT_STANDS_MS = 5 * MINUTE_MS;

/** Reads values from any of the four servers. Tokens and dialects outlive a pass; values never do. */
export class KmsSource {
  readonly #clock: Clock;
  readonly #dialects: ExpiringCache<{ dialect: Dialect; untilMs: number }>;
  readonly #logins: ExpiringCache<Login>;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#dialects = new ExpiringCache(clock);
    this.#logins = new ExpiringCache(clock);
  }

  /** Every value asked for, or a Failure. */
  async read(request: KmsRead): Promise<Map<string, Buffer>> {
    const { remote, prefix, folder, names } = request;
    const serverKey = `${remote.identity} ${prefix}`;
    try {
      const { session, owner } = await this.#open(request, serverKey).catch(asLoginFailure);
      if (request.checkProject && session.dialect === 'hanzo-cloud') checkOwner(owner, folder);
      const lookups = await (session.dialect === 'infisical' ? readInfisical : readNative)(session, folder, names);
      return completeValues(request, lookups);
    } catch (error) {
      // Another server may have taken over this address.
      if (error instanceof Failure && error.reason === 'UnexpectedReply') this.#dialects.expire(serverKey);
      throw error;
    }
  }

  async #open(request: KmsRead, serverKey: string): Promise<{ session: Session; owner: string | undefined }> {
    const { remote, prefix, credential, once } = request;
    const detect = async (): Promise<{ dialect: Dialect; untilMs: number }> => ({
      dialect: await detectDialect(remote, prefix),
      untilMs: this.#clock() + DIALECT_STANDS_MS,
    });
    const dialect =
      request.dialect ?? (await this.#dialects.get(serverKey, () => once(`dialect ${serverKey}`, detect))).dialect;
    const server: Server = { remote, prefix, dialect };
    const key = createHash('sha256')
      .update(JSON.stringify([serverKey, dialect, credential.route, credential.key]))
      .digest('base64');
    const token = async (): Promise<Token> => {
      const { outcome } = await this.#logins
        .get(key, () => logIn(server, credential, this.#clock))
        .catch(asLoginFailure);
      if (outcome instanceof LoginFailure) throw outcome;
      return outcome;
    };

    const { owner } = await token();
    const get = async (path: string): Promise<Reply> => {
      const first = await token();
      const reply = await remote.request({ method: 'GET', path, bearer: first.bearer });
      // On hanzo-cloud a 403 is a dead token as often as a refusal; a token just issued is not dead.
      const isDoubted =
        dialect === 'hanzo-cloud' && reply.status === 403 && this.#clock() - first.obtainedMs > MINUTE_MS;
      if (!isDoubted && !isTokenRefused(reply)) return reply;
      await once(`login again ${key}`, async () => this.#logins.expire(key));
      const second = await remote.request({ method: 'GET', path, bearer: (await token()).bearer });
      if (!isTokenRefused(second)) return second;
      throw new LoginFailure(
        'LoginRejected',
        `${remote.origin} refuses the token that it issued. Check its identity service.`,
      );
    };
    return { owner, session: { ...server, get, once: (path, read) => once(`${key} ${path}`, read) } };
  }
}

function checkOwner(owner: string | undefined, folder: Folder): void {
  if (owner !== undefined && owner !== folder.project) {
    throw new Failure(
      'WrongProject',
      `The credential belongs to ${quote(owner)}, not to projectSlug ${quote(folder.project)}, and this server reads only the credential's own values. Correct one of them, or set kms.checkProjectSlug to false in the keyferry settings.`,
    );
  }
}

function isTokenRefused(reply: Reply): boolean {
  return reply.status === 401 || (reply.status === 403 && bodyOf(reply).error === 'TokenError');
}

function asLoginFailure(error: unknown): never {
  throw error instanceof Failure ? new LoginFailure(error.reason, error.message) : error;
}

function completeValues({ folder, names }: KmsRead, lookups: Lookup[]): Map<string, Buffer> {
  const namesThatAre = (answer: Lookup): string =>
    names
      .filter((_, index) => lookups[index] === answer)
      .map(quote)
      .join(', ');
  if (lookups.includes('denied')) {
    const message = `The credential may not read ${namesThatAre('denied')} in ${describeFolder(folder)}. Give it access in the KMS.`;
    throw new Failure('AccessDenied', message);
  }
  if (lookups.includes('absent')) {
    const message = `The KMS has no ${namesThatAre('absent')} in ${describeFolder(folder)}. Add it there, or take it out of keys.`;
    throw new Failure('ValueMissing', message);
  }
  return new Map(names.map((name, index) => [name, lookups[index] as Buffer]));
}
