import { createCipheriv, createDecipheriv, createHmac, randomBytes, scrypt } from 'node:crypto';
import { promisify } from 'node:util';
import { SLOW_CALL_COST, type Budget } from '../budget.ts';
import { bufferOf, bytesOf, decodeStrictly, type Bytes } from '../bytes.ts';
import { fault, orFault } from '../fault.ts';
import { fn, onText, volatile, type Functions } from '../signature.ts';
import { decodeBase64 } from './encodings.ts';

const BCRYPT = { cost: 10, mostBytes: 72 };
const AES = { cipher: 'aes-256-cbc', keyBytes: 32, blockBytes: 16 };

// The tables of the Master Password algorithm.
const SCOPE = 'com.lyndir.masterpassword';
const [VOWELS, CONSONANTS] = ['AEIOU', 'BCDFGHJKLMNPQRSTVWXYZ'];
const ANY_LETTER = VOWELS + VOWELS.toLowerCase() + CONSONANTS + CONSONANTS.toLowerCase();
const CLASSES: Record<string, string> = {
  C: CONSONANTS,
  c: CONSONANTS.toLowerCase(),
  v: VOWELS.toLowerCase(),
  a: ANY_LETTER,
  n: '0123456789',
  o: "@&%?,=[]_:-+*$#!'^~;()/.",
  x: `${ANY_LETTER}0123456789!@#$%^&*()`,
};
const LONG_SYLLABLES = ['vvv', 'cvv', 'vcv', 'vvc', 'ccv', 'vcc', 'cvc'].map((ends) =>
  Array.from(ends, (end) => `Cvc${end}`),
);
const SHAPES = new Map([
  ['maximum', [`ano${'x'.repeat(17)}`, `a${'x'.repeat(17)}no`]],
  [
    'long',
    LONG_SYLLABLES.flatMap((syllables) => [1, 2, 3].map((place) => syllables.toSpliced(place, 0, 'no').join(''))),
  ],
  ['medium', ['CvcnoCvc', 'CvcCvcno']],
  ['short', ['Cvcn']],
  ['basic', ['aaanaaan', 'aannaaan', 'aaannaaa']],
  ['pin', ['nnnn']],
]);

export const PASSWORDS: Functions = {
  ...volatile({
    bcrypt: onText(bcrypt),
    htpasswd: fn(['string', 'string'], async (user, password, budget) =>
      user.includes(':') ? fault('a user name cannot have ":"') : `${user}:${await bcrypt(password, budget)}`,
    ),
    encryptAES: fn(['string', 'string'], (password, text) => {
      const iv = randomBytes(AES.blockBytes);
      const cipher = createCipheriv(AES.cipher, aesKey(password), iv);
      return text && Buffer.concat([iv, cipher.update(bufferOf(text)), cipher.final()]).toString('base64');
    }),
  }),
  decryptAES: fn(['string', 'string'], (password, text) => {
    const bytes = decodeBase64(text);
    return (
      text &&
      orFault('the password is wrong, or the text is damaged', () => {
        const decipher = createDecipheriv(AES.cipher, aesKey(password), bytes.subarray(0, AES.blockBytes));
        return bytesOf(Buffer.concat([decipher.update(bytes.subarray(AES.blockBytes)), decipher.final()]));
      })
    );
  }),
  derivePassword: fn(
    ['count', 'string', 'string', 'string', 'string'],
    async (counter, type, password, user, site, budget) => {
      const shapes = SHAPES.get(type) ?? fault(`the type must be one of ${[...SHAPES.keys()].join(', ')}`);
      if (counter < 0) fault('the counter is negative');
      await budget.afford(SLOW_CALL_COST);
      const derive = promisify<Buffer, Buffer, number, object, Buffer>(scrypt);
      const key = await derive(bufferOf(password), scoped(user), 64, {
        N: 32_768,
        r: 8,
        p: 2,
        maxmem: 64 * 1024 * 1024,
      });
      const [choice = 0, ...seed] = createHmac('sha256', key).update(scoped(site)).update(uint32(counter)).digest();
      const pick = <T>(options: ArrayLike<T>, byte = 0): T | undefined => options[byte % options.length];
      return Array.from(pick(shapes, choice) ?? '', (name, index) => pick(CLASSES[name] ?? '', seed[index])).join('');
    },
  ),
};

async function bcrypt(password: Bytes, budget: Budget): Promise<Bytes> {
  if (password.length > BCRYPT.mostBytes) fault(`bcrypt takes at most ${BCRYPT.mostBytes} bytes`);
  await budget.afford(SLOW_CALL_COST);
  const { genSalt, hash } = await import('bcryptjs');
  // The same algorithm, under the name that Go gives it.
  return hash(
    decodeStrictly(password),
    (await genSalt(BCRYPT.cost)).replace('$2b$', () => '$2a$'),
  );
}

function aesKey(password: Bytes): Buffer {
  return Buffer.concat([bufferOf(password)], AES.keyBytes);
}

function scoped(name: Bytes): Buffer {
  return Buffer.concat([bufferOf(SCOPE), uint32(name.length), bufferOf(name)]);
}

function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value >>> 0);
  return bytes;
}
