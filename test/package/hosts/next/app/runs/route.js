import { started } from "../../moorline.js";

export async function POST(request) {
  const { moorline } = await started();
  return Response.json(await moorline.runs.start(await request.json()));
}
