import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { KMS_PLURALS, ROOT } from '../../scripts/local-cluster/operator.ts';

/** Upstream's own CRDs and examples are not in this repository. Tests that need them skip without this folder. */
export const STOCK_KMS = join(ROOT, '..', 'shared', 'upstream', 'kms');
export const STOCK_KMS_CRDS = KMS_PLURALS.map((plural) => join(STOCK_KMS, `kms.hanzo.ai_${plural}.yaml`));
export const STOCK_SEALED_CRD = join(STOCK_KMS, '..', 'sealed-secrets', 'bitnami.com_sealedsecrets.yaml');
export const hasStock = existsSync(STOCK_KMS);
