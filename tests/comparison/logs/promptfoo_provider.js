// A scripted provider. `y` is a right answer, and `!` is a fault of the provider.
module.exports = class {
  asked = {};
  constructor({ config }) {
    this.answers = config.answers;
  }
  id() {
    return "scripted";
  }
  async callApi(_prompt, { vars }) {
    this.asked[vars.bug] = (this.asked[vars.bug] ?? -1) + 1;
    const letter = this.answers[vars.bug][this.asked[vars.bug]];
    if (letter === "!") return { error: "The provider is down." };
    return {
      output: letter === "y" ? "right" : "wrong",
      tokenUsage: { prompt: 100, completion: 20, total: 120 },
      cost: 0.002,
    };
  }
};
