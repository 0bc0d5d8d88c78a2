// Prints what importing the modules in its arguments costs. Not TypeScript, whose loader would add to that.
gc();
const rss = process.memoryUsage.rss();
const began = process.cpuUsage();
await Promise.all(process.argv.slice(2).map((name) => import(name)));
const { user, system } = process.cpuUsage(began);
gc();
console.log(JSON.stringify({ cpuMs: (user + system) / 1e3, rssMb: (process.memoryUsage.rss() - rss) / 1e6 }));
