"""What a plan is likely to cost in tokens and money, in words."""

from statistics import fmean

from evallock.comparison.words import dollars
from evallock.experiments.sampling.sampler import SamplingPlan
from evallock.runs.costs import total
from evallock.runs.estimates import estimate_request
from evallock.text import some_of


def price_words(plan: SamplingPlan) -> str:
    setups = [plan.folders.setup.for_model(name) for name in plan.models]
    found = [estimate_request(x.runs_folder, x.inputs(), x.cases) for x in setups]
    estimates = [estimate for estimate in found if estimate]
    if len(estimates) < len(found):
        return "The cost is unknown: that takes an earlier run of the model, with its tokens."
    requests, most = plan.cost.requests, plan.cost.requests + plan.cost.most_extra
    sent = requests * fmean(estimate.input_tokens for estimate in estimates)
    received = requests * fmean(estimate.output_tokens for estimate in estimates)
    basis = some_of([run for estimate in estimates for run in estimate.runs])
    tokens = f"Going by {basis}, that is about {sent:,.0f} tokens in and {received:,.0f} out"
    if (cost := total(estimate.cost for estimate in estimates)) is None:
        return f"{tokens}. For the cost, set `prices` in the model's table."
    each = cost / len(estimates)
    further = f", or {dollars(each * most)} with every further request" if most > requests else ""
    return f"{tokens}, at a cost of about {dollars(each * requests)}{further}."
