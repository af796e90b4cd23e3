//! Retries: those of one step, provider and policy form a chain, numbered from 1 under one id.

use foldhash::{HashMap, HashSet};

use super::Visit;
use super::turns::Turns;
use crate::check::finding::set;
use crate::check::{Finding, Level, Rule};
use crate::log::{Digest, Draft, Json, Kind};

const NAMING: [&str; 4] = ["retryId", "retry", "turn", "step"];

#[derive(Clone, Debug)]
struct Chain {
    id: Draft,
    identity: Digest,
    length: u64,
}

/// A retry that is scheduled and has not started.
#[derive(Clone, Debug)]
struct Scheduled {
    stated_labels: Option<Digest>,
    /// The values of `NAMING`, as they will be after any fix.
    naming: [Draft; 4],
    is_mended: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Retries {
    /// That of the latest request header, with its identity.
    provider: Option<(Draft, Option<Digest>)>,
    chains: HashMap<(u64, u64, Digest), Chain>,
    ids: HashSet<Digest>,
    scheduled: HashMap<Digest, Scheduled>,
    latest: Option<Digest>,
}

fn pair(data: Json, names: [&str; 2]) -> Option<Digest> {
    Some(data.get(names[0]).identity()?.and(data.get(names[1]).identity()?))
}

impl Retries {
    pub fn visit(&mut self, cx: &mut Visit, turns: &Turns) {
        match cx.row.kind {
            Kind::Retry => self.schedule(cx, turns.numbers()),
            Kind::RetryStarted => self.start(cx),
            _ => {
                let provider = cx.data.at("header.config.provider");
                self.provider = Some((provider.into(), provider.identity()));
            }
        }
    }

    fn schedule(&mut self, cx: &mut Visit, (turn, step): (u64, u64)) {
        let (id, stated) = (cx.data.get("retryId"), cx.data.get("provider"));
        let (provider, identity) = self.provider.clone().unwrap_or((Draft::ABSENT, Json::default().identity()));
        if identity.is_none() || identity != stated.identity() {
            let finding = Finding::new(Rule::RetryChain, "a retry names another provider than its request");
            cx.report(finding.safe("name the request's", [set("data.provider", provider)]));
        }
        // A policy key that is an object equals no other, so it starts a chain.
        let policy = cx.data.get("policyKey").identity().unwrap_or(Digest::of_bytes(&cx.place.position.to_le_bytes()));
        let chain = self.chains.entry((turn, step, policy.and(identity.unwrap_or_default()))).or_insert_with(|| {
            let is_usable = id.is_name() && self.ids.insert(id.digest());
            Chain {
                id: if is_usable { id.into() } else { cx.new_id(0).into() },
                identity: if is_usable { id.digest() } else { Digest::default() },
                length: 0,
            }
        });
        chain.length += 1;
        let is_mended = chain.identity != id.digest() || cx.data.get("retry").count() != Some(chain.length);
        if is_mended {
            let finding = Finding::new(
                Rule::RetryChain,
                format!("retry {} of a request has the wrong number or id", chain.length),
            );
            cx.report(finding.safe(
                "number the chain from 1 under one id",
                [set("data.retryId", chain.id.clone()), set("data.retry", chain.length)],
            ));
        }
        let naming = [chain.id.clone(), chain.length.into(), turn.into(), step.into()];
        let key = *self.latest.insert(pair(cx.data, ["retryId", "retry"]).unwrap_or_default());
        self.scheduled.insert(key, Scheduled { stated_labels: pair(cx.data, ["turn", "step"]), naming, is_mended });
    }

    fn start(&mut self, cx: &mut Visit) {
        let named = pair(cx.data, ["retryId", "retry"]).and_then(|key| self.scheduled.remove(&key));
        let is_exact = named.as_ref().is_some_and(|retry| retry.stated_labels == pair(cx.data, ["turn", "step"]));
        let finding = Finding::new(Rule::RetryChain, "a retry starts that does not match a scheduled one");
        let Some(retry) = named.or_else(|| self.scheduled.remove(&self.latest?)) else {
            return cx.report(finding.set_aside(Level::Safe));
        };
        let changes = NAMING.iter().zip(retry.naming).map(|(name, value)| set(format!("data.{name}"), value));
        if retry.is_mended {
            changes.for_each(|change| cx.follow_up(Rule::RetryChain, change));
        } else if !is_exact {
            cx.report(finding.safe("match it to the one that waits", changes));
        }
    }
}
