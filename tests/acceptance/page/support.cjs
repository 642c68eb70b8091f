// Projects run by trueup, and pages opened in the Chromium that CHROMIUM names.

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

class Project {
  constructor() {
    this.folder = fs.mkdtempSync(path.join(os.tmpdir(), "page-"));
  }

  write(name, text) {
    fs.mkdirSync(path.dirname(path.join(this.folder, name)), { recursive: true });
    fs.writeFileSync(path.join(this.folder, name), text);
    return this;
  }

  run(...words) {
    const options = { cwd: this.folder, encoding: "utf8", maxBuffer: 1 << 28, stdio: "pipe" };
    return execFileSync(process.env.TRUEUP_ENGINE, words, options);
  }

  /** Plans, and gives both forms of the plan. */
  review(...flags) {
    this.run("plan", "-out=saved", ...flags);
    const [html, markdown] = ["-html", "-markdown"].map((form) => this.run("show", form, "saved"));
    return { html, markdown };
  }
}

function launch() {
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking"];
  return chromium.launch({ executablePath: process.env.CHROMIUM, args });
}

/** Opens the text as a file. The test fails if the page logs, throws, asks or fetches anything. */
async function open(test, browser, html, options = {}) {
  const url = pathToFileURL(path.join(new Project().write("plan.html", html).folder, "plan.html"));
  const page = await browser.newPage({ viewport: { width: 1320, height: 900 }, ...options });
  const incidents = [];
  page.on("console", (message) => incidents.push(message.text()));
  page.on("pageerror", (error) => incidents.push(error.stack));
  page.on("dialog", (dialog) => incidents.push(dialog.message()) && dialog.dismiss());
  page.on("request", (request) => request.url() === url.href || incidents.push(request.url()));
  test.after(async () => {
    await page.close();
    assert.deepEqual(incidents, []);
  });
  await page.goto(url.href);
  return { page, incidents };
}

/** Saves a picture if TRUEUP_SCREENSHOTS names a folder. */
async function screenshot(page, name) {
  const folder = process.env.TRUEUP_SCREENSHOTS;
  if (folder) await page.screenshot({ path: path.join(folder, `${name}.png`), fullPage: true });
}

module.exports = { Project, launch, open, screenshot };
