import type * as z from 'zod';
import type { Failure } from '../base/failure.ts';
import type { Cloud, Identities } from '../base/identity.ts';
import type { CustomObject, DataObject, Metadata } from '../cluster/objects.ts';
import type { Ref, Resource } from '../cluster/resources.ts';
import type { Once } from '../http/once.ts';
import type { Remote } from '../http/outbound.ts';

/** What one custom resource means. A kind describes work; only the engine writes. */
export interface Kind<T extends CustomObject = CustomObject> {
  resource: Resource;
  /** The resources of its inputs and targets. */
  related: Resource[];
  /** The administrator's objects, which every object of this kind may read without a grant. */
  sharedInputs: Ref[];
  settings?: SettingsSection<unknown>;
  predecessor: Predecessor;

  /** The objects that this one names. It must cope with any spec that the CRD admits. */
  references(object: T): { inputs: Ref[]; targets: Ref[] };
  /** Infinity for a kind that is fetched only when something changes. */
  intervalMs(object: T): number;
  /** Checks the spec and reads the inputs. It runs on every look, so it must not call a source. */
  prepare(object: T, context: KindContext): Promise<Plan>;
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
  /** Reads a Secret or ConfigMap, if the grants allow it. A change to what was read causes a fetch. */
  read(ref: Ref): Promise<DataObject | undefined>;
  /** Refuses a host that neither the settings nor `builtInHosts` allow. */
  connect(url: URL, builtInHosts: readonly URL[], extraCa?: string): Remote;
  /** Our own cloud identity, if the grants allow this use. `keyFile` comes back if that may be opened. */
  identity<C extends Cloud>(use: IdentityUse<C>): { identity: Identities[C]; keyFile: string | undefined };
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
  fetch(): Promise<Effect[]>;
}

/** A Secret or ConfigMap to keep in step, but for its data. */
export interface Target {
  ref: Ref;
  secretType?: string;
  /** Whether deleting the object deletes the target. */
  owned: boolean;
  labels: Record<string, string>;
  annotations: Record<string, string>;
  /** An annotation that changes exactly when the data does. */
  versionAnnotation?: string;
}

export interface Effect {
  type: 'write';
  /** One of the plan's own targets, which the engine has checked and read. */
  target: Target;
  data: ReadonlyMap<string, Buffer>;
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
