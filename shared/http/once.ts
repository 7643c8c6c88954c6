/** Shares one read between the objects of a pass. The key must name the host and the credential. */
export type Once = <T>(key: string, read: () => Promise<T>) => Promise<T>;
