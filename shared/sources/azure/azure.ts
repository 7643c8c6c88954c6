import type { Clock } from '../../base/time.ts';
import { Entra } from './entra.ts';
import { Replicas } from './replicas.ts';
import { SdkTransport } from './sdk-transport.ts';
import { Store, type StoreAccess } from './store.ts';
import type { Vaults } from './vault.ts';

/** What one instance keeps of Azure between passes: tokens, replicas and clients, and never a value. */
export class Azure {
  readonly replicas: Replicas;
  readonly #transport: SdkTransport;
  readonly #entra: Entra;
  #vaults: Promise<Vaults> | undefined;

  constructor(clock: Clock) {
    this.replicas = new Replicas(clock);
    this.#transport = new SdkTransport(clock);
    this.#entra = new Entra(clock, this.#transport);
  }

  store(access: StoreAccess): Store {
    return new Store(access, this.#entra, this.#transport);
  }

  vaults(): Promise<Vaults> {
    return (this.#vaults ??= import('./vault.ts').then(({ Vaults }) => new Vaults(this.#entra, this.#transport)));
  }
}
