import type * as z from 'zod';
import type { Failure } from '../base/failure.ts';
import type { Cloud, Identities } from '../base/identity.ts';
import type { CustomObject, DataObject, KubeObject, Metadata } from '../cluster/objects.ts';
import type { Ref, Resource } from '../cluster/resources.ts';
import type { Once } from '../http/once.ts';
import type { Remote } from '../http/outbound.ts';
import type { Effect, Keepsake, Render, Target } from './effects.ts';

/** What one custom resource means. A kind describes work; only the engine writes. */
export interface Kind<T extends CustomObject = CustomObject> {
  resource: Resource;
  /** The resources of its inputs and targets. */
  related: Resource[];
  /** The administrator's objects, which every object of this kind may read without a grant. */
  sharedInputs: Ref[];
  /** Resources without a namespace, whose objects they may all read too. */
  sharedResources?: Resource[];
  /** An object gets it before its first push, and once deleted is prepared and fetched a last time. */
  finalizer?: string;
  settings?: SettingsSection<unknown>;
  predecessor: Predecessor;

  /** The objects that this one names. It must cope with any spec that the CRD admits. */
  references(object: T): { inputs: Ref[]; targets: Ref[] };
  /** Infinity for a kind that is fetched only when something changes. */
  intervalMs(object: T): number;
  /** Checks the spec and reads the inputs. It runs on every look, so it must not call a source. */
  prepare(object: T, context: KindContext): Promise<Plan>;
  /** A Secret to make once, whatever becomes of the sync. */
  keepsake?(object: T, context: Pick<KindContext, 'settings'>): Keepsake | undefined;
  /** The whole status after this outcome; equal to the present one when nothing changed. */
  status(object: T, outcome: Outcome, nowMs: number): T['status'];
  /** What the stored status says of the present spec; undefined if it says nothing yet. */
  health(object: T): Health | undefined;
}

/** The controller that this kind replaces. */
export interface Predecessor {
  name: string;
  leaseName: string;
  madeTarget(metadata: Metadata): boolean;
}

/** One top-level key of the settings. The schema must give a default for an absent section. */
export interface SettingsSection<T> {
  key: string;
  schema: z.ZodType<T>;
}

export interface KindContext {
  settings<T>(section: SettingsSection<T>): T;
  /** Reads an object, if the grants allow it. A change to its data or spec causes a fetch. */
  read<T extends KubeObject = DataObject>(ref: Ref): Promise<T | undefined>;
  /** Refuses unless the grants allow it, and gives a function that makes a short-lived token. */
  tokenSource(serviceAccount: Ref, audiences: string[]): () => Promise<string>;
  /** Whether the object's namespace is being deleted, so that what it lacks can never be added. */
  isNamespaceEnding(): Promise<boolean>;
  /** Refuses a host that neither the settings nor `builtInHosts` allow. */
  connect(url: URL, builtInHosts: readonly URL[], extraCa?: string): Remote;
  /** Our own cloud identity, if the grants allow this use. `keyFile` comes back if that may be opened. */
  identity<C extends Cloud>(use: IdentityUse<C>): { identity: Identities[C]; keyFile: string | undefined };
  /** A keyed digest, which may be stored where a value may not. */
  digest(...parts: unknown[]): string;
  once: Once;
}

/** Who gets a proof of our identity, and what the object chose about it. */
export interface IdentityUse<C extends Cloud = Cloud> {
  cloud: C;
  host: URL;
  identityId: string;
  resource?: string;
  clientId?: string;
  keyFile?: string;
}

export interface Plan {
  targets: Target[];
  /** Names the source. Fetches from one source share a concurrency limit, and delay no other. */
  lane: string;
  /** Calls the source. It returns every effect or throws, so a partial read changes nothing. */
  fetch(render: Render): Promise<Effect[]>;
  /** It gives a push, so the object's ledger tells whether it is in step. */
  pushes?: boolean;
}

export type Outcome =
  | { type: 'synced'; targets: Ref[]; pausedTargets: Ref[] }
  /** `askedSource` is set once the source has been called, and its answer or fault is known. */
  | { type: 'failed'; failure: Failure; askedSource: boolean };

export interface Health {
  ready: boolean;
  reason: string;
  message: string;
}
