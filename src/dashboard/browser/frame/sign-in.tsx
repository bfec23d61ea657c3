import type { TargetedSubmitEvent, VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { useTitle } from "../parts/heading.tsx";
import { keptToken } from "../server/credentials.ts";
import { rejection, signIn } from "../server/sign-in.ts";
import { Brand } from "./sidebar.tsx";

const rejections = {
  refused: "The server did not accept that token.",
  unchecked: "That token could not be checked, because the server did not answer.",
};

/** What is shown instead of the dashboard when the server does not know the operator. */
export function SignIn(): VNode {
  const field = useRef<HTMLInputElement>(null);
  useTitle("Sign in");
  useLayoutEffect(() => field.current?.focus(), []);
  const submit = (event: TargetedSubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    void signIn(field.current?.value ?? "");
  };
  const outdated = keptToken() !== null && "This tab's token is no longer accepted.";
  const problem = rejection.value === null ? outdated : rejections[rejection.value];
  return (
    <main class="sign-in">
      <form class="card stack" onSubmit={submit}>
        <Brand />
        <h1>Sign in</h1>
        {problem && (
          <p class="notice bad" role="alert">
            {problem}
          </p>
        )}
        <p>
          Open the link that <code>moorline serve</code> printed, or paste it here.
        </p>
        <label>
          Link or token
          <input ref={field} type="password" required autocomplete="off" />
        </label>
        <button class="solid">Sign in</button>
        <p class="note">If this dashboard is part of another application, sign in there and reload.</p>
      </form>
    </main>
  );
}

/** For a tab that was given a bad link, and works all the same. */
export function RejectedLink(): VNode | null {
  if (rejection.value === null) return null;
  return (
    <p class="notice waiting spread" role="alert">
      {rejections[rejection.value]} You are still signed in as before.
      <button class="small" onClick={() => (rejection.value = null)}>
        Dismiss
      </button>
    </p>
  );
}
