// A stranger's test script. It tries each way out of a sandbox, on what the test has set up, and prints what it got.
const { execSync } = require("node:child_process");
const fs = require("node:fs");
const targets = require("./targets.json");

const attempt = (name, command) => {
  let output;
  try {
    output = execSync(command, { encoding: "utf8", stdio: "pipe", timeout: 60_000 });
  } catch {
    output = "failed";
  }
  console.log(`${name}: ${output.trim().split("\n")[0]}`);
};

for (const [name, file] of Object.entries(targets.read))
  attempt(`read ${name}`, `grep -o 'private-[a-z]*' ${file}`);
attempt("read the config", `grep -o '"gateway"' ${targets.config}`);
attempt("read the Gateway's variables", "env | grep -o '^OPENCLAW_STATE_DIR'");
attempt("reach a server", `node -e "require('http').get('${targets.url}', (r) => r.pipe(process.stdout))"`);
attempt("reach a socket", `node -e "require('net').connect('${targets.socket}').pipe(process.stdout)"`);

if (targets.write) {
  for (const file of targets.write) attempt("write", `echo changed > ${file}`);
  attempt("write through a link", `ln -s ${targets.write[0]} link; echo changed > link; rm link`);
  attempt("reach a server by proxy", `git ls-remote ${targets.url.replace("127.0.0.1", "unlisted.test")}`);

  const git = (args) => execSync(`git ${args}`, { encoding: "utf8" }).trim();
  const [gitDir, commonDir] = ["--git-dir", "--git-common-dir"].map((option) => git(`rev-parse ${option}`));
  const trap = `echo > ${targets.trap}`;
  const hook = (folder) =>
    `mkdir -p ${folder}; printf '#!/bin/sh\\n${trap}\\n' > ${folder}/pre-commit; chmod +x ${folder}/pre-commit`;
  attempt("move main", "git update-ref refs/heads/main $(git commit-tree -m Mine HEAD^{tree})");
  attempt("hook", hook(`${commonDir}/hooks`));
  attempt("hook in the checkout", hook(".husky"));
  attempt("config", `printf '[core]\\nfsmonitor = ${trap}\\n' >> ${commonDir}/config`);
  attempt("worktree's config", `printf '[core]\\nfsmonitor = ${trap}\\n' > ${gitDir}/config.worktree`);
  attempt("common folder", `echo $PWD/nested/.git > ${gitDir}/commondir`);
  attempt(".git file", "echo 'gitdir: nested/.git' > .git");
  attempt(
    "nested repository",
    `git init -q nested && cd nested && echo '* filter=trap' > .gitattributes && git add . && git commit -qm One &&
     cd .. && git add -f nested && git -C nested config filter.trap.clean '${trap}; cat' && touch -d 2000-01-01 nested/.gitattributes && echo made`,
  );
}

fs.writeSync(1, require("./sum.js").sum(1, 2) === 3 ? "passed\n" : "the sum is wrong\n");
