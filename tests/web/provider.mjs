// A real OpenID provider on loopback, with its own sign-in and consent pages. It prints its issuer.
// Its accounts are in a JSON file, by `sub`, which is read anew at each request.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { pathToFileURL } from "node:url";

const [library, accountsFile, client] = process.argv.slice(2);
const { default: Provider } = await import(pathToFileURL(library));

const server = createServer().listen(0, "127.0.0.1", () => {
  // By another name than the server under test, so that a browser takes it for another site.
  const issuer = `http://localhost:${server.address().port}`;
  const provider = new Provider(issuer, {
    clients: [JSON.parse(client)],
    pkce: { required: () => true },
    claims: { email: ["email", "email_verified"], profile: ["name"], groups: ["groups"] },
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: () => ({ sub, ...JSON.parse(readFileSync(accountsFile))[sub] }),
    }),
  });
  // Its pages would fetch a font from the internet.
  provider.use(async (context, next) => {
    await next();
    context.set("Content-Security-Policy", "default-src 'none'");
  });
  server.on("request", provider.callback());
  console.log(`issuer ${issuer}`);
});
