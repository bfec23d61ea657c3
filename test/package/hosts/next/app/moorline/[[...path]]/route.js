import { started } from "../../../moorline.js";

const handle = async (request) => (await started()).handler(request);

export { handle as GET, handle as POST };
