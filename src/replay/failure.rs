//! Why a turn did not complete, and what is worth doing about it.

use serde::Serialize;

use super::{Ending, Turn};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureClass {
    DeadRoute,
    Congestion,
    Disconnect,
    BadRequest,
    OutputLimit,
    Stopped,
    Crashed,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Failure {
    pub class: FailureClass,
    /// How long a busy provider asked to be left alone.
    pub wait_seconds: Option<f64>,
    /// Whether the turn ran tools or commands, which a retry would run again.
    pub has_side_effects: bool,
}

/// What gives a class away. Wording is in lower case, with spaces for `_` and `-`.
struct Signs {
    statuses: &'static [u64],
    codes: &'static str,
    wording: &'static str,
}

const DEAD_ROUTE: Signs = Signs {
    statuses: &[401, 402, 403],
    codes: "AUTH|UNAUTHORIZED|FORBIDDEN|QUOTA|SUBSCRIPTION|INVALID_API_KEY|BILLING|INSUFFICIENT_CREDITS",
    wording: "subscription expired|subscription has expired|expired subscription|no active subscription|invalid api key\
        |incorrect api key|api key is invalid|api key not valid|authentication fail|unauthorized|insufficient balance\
        |insufficient credit|insufficient quota|no credit|out of credit|credit balance is too low\
        |余额不足|额度不足|订阅过期|订阅已过期|套餐过期|套餐已过期|密钥无效|欠费",
};
const RATE_LIMIT: Signs = Signs {
    statuses: &[],
    codes: "RATE_LIMIT",
    wording: "rate limit|too many requests|per minute|per min |限流|过于频繁",
};
const BUSY: Signs = Signs { statuses: &[429], codes: "", wording: "queued|busy|繁忙|排队" };
const DISCONNECT: Signs = Signs {
    statuses: &[408, 425, 500, 502, 503, 504],
    codes: "EMPTY_RESPONSE|SERVER|TIMEOUT|TRANSPORT|STREAM_CLOSED",
    wording: "econnreset|econnrefused|etimedout|epipe |ehostunreach|enetunreach|eai again|socket|network|connection\
        |timeout|timed out|overload|fetch failed|internal server error|bad gateway|service unavailable|超时|网络",
};
const BAD_REQUEST: Signs = Signs {
    statuses: &[400, 422],
    codes: "INVALID_REQUEST|CONTEXT_WINDOW_EXCEEDED",
    wording: "context length|context window|too long|上下文过长",
};

struct Evidence {
    status: Option<u64>,
    code: String,
    wording: String,
}

impl Evidence {
    fn of(ending: &Ending) -> Self {
        let wording = format!("{} {} ", ending.code, ending.message).to_lowercase().replace(['_', '-'], " ");
        let status = ending.status.or_else(|| status_in(&wording));
        Self { status, code: ending.code.to_uppercase(), wording }
    }

    fn has_code(&self, signs: &Signs) -> bool {
        let is_named = |code: &str| self.code == code || code == "SUBSCRIPTION" && self.code.starts_with(code);
        self.status.is_some_and(|status| signs.statuses.contains(&status))
            || signs.codes.split_terminator('|').any(is_named)
    }

    fn has_wording(&self, signs: &Signs) -> bool {
        signs.wording.split('|').any(|words| self.wording.contains(words))
    }

    fn has(&self, signs: &Signs) -> bool {
        self.has_code(signs) || self.has_wording(signs)
    }
}

/// An HTTP status that opens the text, or is called one.
fn status_in(wording: &str) -> Option<u64> {
    let words = || wording.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let mut labelled = ["status"].into_iter().chain(words()).zip(words());
    labelled.find_map(|(label, word)| {
        word.parse()
            .ok()
            .filter(|status| ["http", "status", "code", "error"].contains(&label) && (400..600).contains(status))
    })
}

/// The wait in `retry in ~3s`, `try again in 250ms`, `retry_after: 5` or `请 3 秒后重试`.
fn hinted_wait(wording: &str) -> Option<f64> {
    let is_numeral = |c: char| c.is_ascii_digit() || c == '.';
    if let Some((before, _)) = wording.split_once("秒后") {
        let before = before.trim_end();
        return before[before.trim_end_matches(is_numeral).len()..].parse().ok();
    }
    let (_, rest) = ["retry in", "try again in", "retry after"].iter().find_map(|lead| wording.split_once(lead))?;
    let rest = rest.trim_start_matches([' ', '~', ':', '=', '"']);
    let (number, unit) = rest.split_at(rest.find(|c| !is_numeral(c))?);
    let units = [("ms", 0.001), ("milli", 0.001), ("m", 60.0), ("h", 3600.0)];
    let scale = units.iter().find(|(name, _)| unit.trim_start().starts_with(name)).map_or(1.0, |(_, scale)| *scale);
    Some(number.trim_end_matches('.').parse::<f64>().ok()? * scale)
}

impl Failure {
    /// `None` for a turn that is open, or ended well.
    pub fn of(turn: &Turn) -> Option<Self> {
        Some(Self { has_side_effects: turn.has_side_effects(), ..Self::of_ending(turn.ending.as_ref()?)? })
    }

    /// The failure that a provider's error stands for, if it is of a known class.
    pub fn of_message(message: &str) -> Option<Self> {
        let code = message.split([' ', ':']).next().unwrap_or_default().into();
        let code = Some(code).filter(|code: &String| *code == code.to_uppercase()).unwrap_or_default();
        let ending = Ending { position: 0, kind: "error".into(), code, status: None, message: message.into() };
        Self::of_ending(&ending).filter(|failure| failure.class != FailureClass::Unknown)
    }

    fn of_ending(ending: &Ending) -> Option<Self> {
        let evidence = Evidence::of(ending);
        let wait = hinted_wait(&evidence.wording);
        let class = match &*ending.kind {
            "max-tokens" => FailureClass::OutputLimit,
            "aborted" => FailureClass::Stopped,
            "interrupted" => FailureClass::Crashed,
            _ if !ending.is_error() => return None,
            _ if evidence.has(&RATE_LIMIT) => FailureClass::Congestion,
            _ if evidence.has(&DEAD_ROUTE) => FailureClass::DeadRoute,
            _ if evidence.has(&BUSY) || wait.is_some() => FailureClass::Congestion,
            _ if evidence.has_code(&DISCONNECT) => FailureClass::Disconnect,
            // A rejection may quote anything, so it comes before the mere wording of a disconnect.
            _ if evidence.has(&BAD_REQUEST) || ending.is_content_filter() => FailureClass::BadRequest,
            _ if evidence.has_wording(&DISCONNECT) => FailureClass::Disconnect,
            _ => FailureClass::Unknown,
        };
        Some(Self { class, wait_seconds: wait.filter(|_| class == FailureClass::Congestion), has_side_effects: false })
    }

    /// Whether the same prompt may well succeed, and repeats nothing.
    pub fn is_safe_to_retry(&self) -> bool {
        matches!(self.class, FailureClass::Congestion | FailureClass::Disconnect) && !self.has_side_effects
    }

    pub fn advice(&self) -> String {
        let (cause, retry) = match self.class {
            FailureClass::DeadRoute => (
                "The provider turns down the key or the account. Mend that, or change the model: a retry is useless.",
                "",
            ),
            FailureClass::Congestion => ("The provider was busy.", " Retry after a wait."),
            FailureClass::Disconnect => ("The connection or the provider broke down.", " Retry."),
            FailureClass::BadRequest => ("The provider rejects this request. Change or shorten the prompt.", ""),
            FailureClass::OutputLimit => ("The reply reached the model's output limit. You can ask it to go on.", ""),
            FailureClass::Stopped => ("The turn was cancelled.", ""),
            FailureClass::Crashed => ("dsh was stopped during the turn.", ""),
            FailureClass::Unknown => ("The error does not say whether a retry would help.", ""),
        };
        let wait = self.wait_seconds.map(|wait| format!(" It asked for {} s.", wait.ceil())).unwrap_or_default();
        let repeats = " The turn ran tools or commands, and running it again may repeat what they did.";
        format!("{cause}{}{wait}", if self.has_side_effects { repeats } else { retry })
    }
}

impl FailureClass {
    pub fn name(self) -> &'static str {
        match self {
            Self::DeadRoute => "dead route",
            Self::Congestion => "congestion",
            Self::Disconnect => "disconnect",
            Self::BadRequest => "bad request",
            Self::OutputLimit => "output limit",
            Self::Stopped => "stopped",
            Self::Crashed => "crashed",
            Self::Unknown => "unknown",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::FailureClass::*;
    use super::*;

    fn failure(code: &str, status: Option<u64>, message: &str) -> Failure {
        let ending = Ending { position: 0, kind: "error".into(), code: code.into(), status, message: message.into() };
        Failure::of_ending(&ending).unwrap()
    }

    #[test]
    fn code_status_and_wording_each_tell_the_class() {
        for (code, status, message, class) in [
            ("SUBSCRIPTION_ENDED", None, "", DeadRoute),
            ("", Some(402), "", DeadRoute),
            ("INVALID_REQUEST", Some(400), "账户余额不足", DeadRoute),
            ("QUOTA", Some(429), "You exceeded your current quota", DeadRoute),
            ("QUOTA", Some(403), "Limit of 9000 tokens per minute", Congestion),
            ("", Some(429), "", Congestion),
            ("SERVER", Some(503), "服务器繁忙", Congestion),
            ("EMPTY_RESPONSE", None, "", Disconnect),
            ("UNKNOWN", None, "read ECONNRESET", Disconnect),
            ("UNKNOWN", None, "upstream said HTTP 502", Disconnect),
            ("INVALID_REQUEST", None, "tool network_scan has no schema", BadRequest),
            ("", None, "Content Exists Risk", BadRequest),
            ("UNKNOWN", None, "the pipeline has 500 stages", Unknown),
            ("", None, "", Unknown),
        ] {
            assert_eq!(failure(code, status, message).class, class, "{code} {message}");
        }
    }

    #[test]
    fn a_hinted_wait_is_read_in_seconds() {
        for (message, wait) in [
            ("retry in ~3s", 3.0),
            ("Please try again in 2.5s.", 2.5),
            ("try again in 500ms", 0.5),
            ("Try again in 2 minutes", 120.0),
            (r#"{"retry_after": 5}"#, 5.0),
            ("请 3 秒后重试", 3.0),
        ] {
            let failure = failure("", None, message);
            assert_eq!((failure.class, failure.wait_seconds), (Congestion, Some(wait)), "{message}");
        }
    }
}
