/** What hooks have told a host. Each item can be waited for before or after it comes. */
export class News {
  readonly #items = new Map<string, PromiseWithResolvers<string>>();

  of(what: "started" | "ended" | "woken", id: string): PromiseWithResolvers<string> {
    const item = this.#items.get(`${what} ${id}`) ?? Promise.withResolvers<string>();
    this.#items.set(`${what} ${id}`, item);
    return item;
  }
}
