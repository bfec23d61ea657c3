import { render } from "preact";
import { App } from "./frame/app.tsx";
import { followAddress } from "./frame/navigation.ts";
import { spellOutAllText } from "./parts/text.ts";
import { signInByAddress } from "./server/sign-in.ts";

spellOutAllText();
await signInByAddress(location.hash, "");
followAddress();
render(<App />, document.body);
