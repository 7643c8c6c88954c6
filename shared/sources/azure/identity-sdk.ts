// An import() of the package itself would bundle all of it.
export { ClientAssertionCredential, ClientSecretCredential } from '@azure/identity';
