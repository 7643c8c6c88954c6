export const CERTIFICATE_PATH = '/v1/cert.pem';
export const VERIFY_PATH = '/v1/verify';
export const ROTATE_PATH = '/v1/rotate';

/** What kubeseal calls. The forwarder posts each call's body to the same path of the function. */
export const RELAYED_PATHS = [CERTIFICATE_PATH, VERIFY_PATH, ROTATE_PATH];

/** The answer for kubeseal. It travels inside a JSON reply, so that it cannot be taken for that of a cloud's gate. */
export interface Relayed {
  status: number;
  contentType: string;
  body: string;
}

export function textReply(status: number, body: string): Relayed {
  return { status, contentType: 'text/plain; charset=utf-8', body };
}
