import { generateKeyPairSync } from 'node:crypto';
import { jwtVerify, SignJWT, type JWTPayload, type JWTVerifyOptions } from 'jose';

/** One RSA key, and the JWTs that it signs. */
export class Issuer {
  readonly keys = generateKeyPairSync('rsa', { modulusLength: 2048 });

  /** It lasts an hour, unless the claims say otherwise. */
  sign(claims: JWTPayload): Promise<string> {
    const exp = Math.floor(Date.now() / 1000) + 3600;
    return new SignJWT({ exp, ...claims })
      .setProtectedHeader({ alg: 'RS256', kid: 'key-1' })
      .sign(this.keys.privateKey);
  }

  /** Throws unless the signature, the expiry and the expected claims are right. */
  async verify(jwt: string | undefined, expected: JWTVerifyOptions): Promise<JWTPayload> {
    return (await jwtVerify(jwt ?? '', this.keys.publicKey, { algorithms: ['RS256'], ...expected })).payload;
  }
}
