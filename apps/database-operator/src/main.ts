import { createOperator, deployment } from './operator.js';

await createOperator(deployment.settings).run();
