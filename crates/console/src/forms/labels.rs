//! The form data that the schemas lack: short labels, the order of fields, and Chinese translations.

use super::localized_text::LocalizedText;

pub(super) struct KindLabel {
    /// The name of the Sentinel rule type or the ServiceComb policy.
    pub(super) name: &'static str,
    pub(super) title: LocalizedText<&'static str>,
    pub(super) purpose: LocalizedText<&'static str>,
}

pub(super) struct FieldLabel {
    /// The field's name, or `kind.field` for an entry that applies to one rule kind only.
    pub(super) key: &'static str,
    pub(super) english: &'static str,
    pub(super) chinese: &'static str,
    /// The Chinese help text. The English help text is the schema's `description`.
    pub(super) chinese_help: &'static str,
}

/// The labels of each rule kind.
pub(super) const KINDS: &[KindLabel] = &[
    KindLabel {
        name: "flow",
        title: LocalizedText { english: "Flow", chinese: "流控" },
        purpose: LocalizedText {
            english: "Limit the rate, or the calls in flight", chinese: "限制速率或并发数"
        },
    },
    KindLabel {
        name: "degrade",
        title: LocalizedText { english: "Breaker", chinese: "熔断" },
        purpose: LocalizedText {
            english: "Stop calling when calls are slow or fail",
            chinese: "调用变慢或失败时停止调用",
        },
    },
    KindLabel {
        name: "param-flow",
        title: LocalizedText { english: "Hot parameter", chinese: "热点参数" },
        purpose: LocalizedText { english: "Limit each value of an argument", chinese: "按参数值分别限流" },
    },
    KindLabel {
        name: "authority",
        title: LocalizedText { english: "Authority", chinese: "授权" },
        purpose: LocalizedText {
            english: "Admit or block callers by name", chinese: "按名称放行或拒绝调用方"
        },
    },
    KindLabel {
        name: "system",
        title: LocalizedText { english: "System", chinese: "系统" },
        purpose: LocalizedText {
            english: "Protect the whole instance from overload", chinese: "保护整个实例免于过载"
        },
    },
    KindLabel {
        name: "gw-flow",
        title: LocalizedText { english: "Gateway flow", chinese: "网关流控" },
        purpose: LocalizedText {
            english: "Limit a route or a group, by client or header",
            chinese: "按客户端或请求头限制路由或分组",
        },
    },
    KindLabel {
        name: "gw-api-group",
        title: LocalizedText { english: "API group", chinese: "API 分组" },
        purpose: LocalizedText { english: "Name a set of paths", chinese: "为一组路径命名" },
    },
    KindLabel {
        name: "matchGroup",
        title: LocalizedText { english: "Match group", chinese: "匹配组" },
        purpose: LocalizedText {
            english: "Choose the requests for policies of the same name",
            chinese: "为同名策略选择请求",
        },
    },
    KindLabel {
        name: "rateLimiting",
        title: LocalizedText { english: "Rate limit", chinese: "限流" },
        purpose: LocalizedText {
            english: "Limit a group's inbound requests", chinese: "限制一组入站请求的速率"
        },
    },
    KindLabel {
        name: "identifierRateLimiting",
        title: LocalizedText { english: "Rate limit by header", chinese: "按标识限流" },
        purpose: LocalizedText { english: "Limit each value of a header", chinese: "按请求头的值分别限流" },
    },
    KindLabel {
        name: "circuitBreaker",
        title: LocalizedText { english: "Circuit breaker", chinese: "断路器" },
        purpose: LocalizedText {
            english: "A breaker for a command or for inbound requests",
            chinese: "用于命令或入站请求的断路器",
        },
    },
    KindLabel {
        name: "bulkhead",
        title: LocalizedText { english: "Bulkhead", chinese: "隔离仓" },
        purpose: LocalizedText {
            english: "Limit a command or inbound requests in flight",
            chinese: "限制命令或入站请求的并发数",
        },
    },
    KindLabel {
        name: "instanceIsolation",
        title: LocalizedText { english: "Instance isolation", chinese: "实例隔离" },
        purpose: LocalizedText { english: "Stop calling an instance that fails", chinese: "停止调用故障实例" },
    },
    KindLabel {
        name: "instanceBulkhead",
        title: LocalizedText { english: "Instance bulkhead", chinese: "实例隔离仓" },
        purpose: LocalizedText {
            english: "Limit requests in flight to each instance",
            chinese: "限制发往每个实例的并发数",
        },
    },
    KindLabel {
        name: "retry",
        title: LocalizedText { english: "Retry", chinese: "重试" },
        purpose: LocalizedText { english: "Try again, on another instance", chinese: "换一个实例重试" },
    },
    KindLabel {
        name: "loadbalance",
        title: LocalizedText { english: "Load balancing", chinese: "负载均衡" },
        purpose: LocalizedText { english: "Choose among the instances", chinese: "在实例之间选择" },
    },
    KindLabel {
        name: "timeLimiter",
        title: LocalizedText { english: "Time limit", chinese: "超时" },
        purpose: LocalizedText { english: "Give up on a slow try", chinese: "放弃过慢的调用" },
    },
    KindLabel {
        name: "cache",
        title: LocalizedText { english: "Cache", chinese: "缓存" },
        purpose: LocalizedText { english: "Keep a command's results", chinese: "保存命令的结果" },
    },
];

/// The labels of the fields, in form order. The fields after `ADVANCED_MARKER` are collapsed unless one is set.
#[rustfmt::skip]
pub(super) const FIELDS: &[FieldLabel] = &[
    FieldLabel { key: "resource", english: "Resource", chinese: "资源", chinese_help: "受保护资源的名称，区分大小写。" },
    FieldLabel { key: "apiName", english: "Name", chinese: "名称", chinese_help: "分组的名称。" },
    FieldLabel { key: "name", english: "Name", chinese: "名称", chinese_help: "匹配组或命令的名称。" },
    FieldLabel { key: "resourceMode", english: "The name is", chinese: "名称所指", chinese_help: "名称指的是路由还是 API 分组。" },
    FieldLabel { key: "paramIdx", english: "Argument", chinese: "参数位置", chinese_help: "参数的位置，从 0 开始；负数表示从末尾数起。" },
    FieldLabel { key: "object", english: "Value", chinese: "参数值", chinese_help: "参数值，以文本表示。" },
    FieldLabel { key: "classType", english: "Java type", chinese: "Java 类型", chinese_help: "Java 解析该值所用的类型。" },
    FieldLabel { key: "degrade.grade", english: "Opens on", chinese: "熔断依据", chinese_help: "使熔断器打开的指标。" },
    FieldLabel { key: "degrade.count", english: "Threshold", chinese: "阈值", chinese_help: "可接受的最慢调用（毫秒）、异常比例（0 到 1）或异常数，取决于熔断依据。" },
    FieldLabel { key: "count", english: "Limit", chinese: "阈值", chinese_help: "上限。0 表示拒绝所有调用。" },
    FieldLabel { key: "grade", english: "Unit", chinese: "阈值类型", chinese_help: "阈值所限制的对象。" },
    FieldLabel { key: "slowRatioThreshold", english: "Ratio of slow calls", chinese: "慢调用比例", chinese_help: "0 到 1 之间，超过则打开。仅用于慢调用比例。" },
    FieldLabel { key: "timeWindow", english: "Stays open (s)", chinese: "熔断时长（秒）", chinese_help: "熔断器保持打开的秒数。" },
    FieldLabel { key: "minRequestAmount", english: "Fewest calls", chinese: "最小请求数", chinese_help: "一个统计周期内至少完成这么多调用，才可能打开。" },
    FieldLabel { key: "durationInSec", english: "Period (s)", chinese: "统计周期（秒）", chinese_help: "阈值所对应的周期。" },
    FieldLabel { key: "intervalSec", english: "Period (s)", chinese: "统计周期（秒）", chinese_help: "阈值所对应的周期。" },
    FieldLabel { key: "controlBehavior", english: "At the limit", chinese: "流控效果", chinese_help: "接近上限时的处理方式。" },
    FieldLabel { key: "authority.strategy", english: "List", chinese: "名单类型", chinese_help: "名单的含义。" },
    FieldLabel { key: "authority.limitApp", english: "Callers", chinese: "调用方", chinese_help: "来源名称，以英文逗号分隔。" },
    FieldLabel { key: "limitApp", english: "Caller", chinese: "针对来源", chinese_help: "`default` 表示全部合计，`other` 表示每个未被点名的来源，也可以写某个来源的名称。" },
    FieldLabel { key: "paramFlowItemList", english: "Values with their own limit", chinese: "例外项", chinese_help: "拥有单独阈值的参数值。" },
    FieldLabel { key: "paramItem", english: "By a part of the request", chinese: "针对请求属性", chinese_help: "" },
    FieldLabel { key: "parseStrategy", english: "Part", chinese: "请求属性", chinese_help: "请求的哪一部分。" },
    FieldLabel { key: "fieldName", english: "Its name", chinese: "属性名称", chinese_help: "请求头、查询参数或 Cookie 的名称。" },
    FieldLabel { key: "predicateItems", english: "Paths", chinese: "匹配规则", chinese_help: "路径符合任意一项的请求属于该分组。" },
    FieldLabel { key: "pattern", english: "Pattern", chinese: "匹配串", chinese_help: "用于匹配的文本。" },
    FieldLabel { key: "matchStrategy", english: "Matching", chinese: "匹配模式", chinese_help: "匹配串的匹配方式。" },
    FieldLabel { key: "qps", english: "Calls per second", chinese: "入口 QPS", chinese_help: "所有资源每秒的入站调用数。" },
    FieldLabel { key: "maxThread", english: "Calls in flight", chinese: "并发数", chinese_help: "入站调用的并发数超过此值时拒绝新调用。" },
    FieldLabel { key: "avgRt", english: "Mean response time (ms)", chinese: "平均响应时间（毫秒）", chinese_help: "最近一秒入站调用的平均响应时间。" },
    FieldLabel { key: "highestCpuUsage", english: "CPU use", chinese: "CPU 使用率", chinese_help: "0 到 1 之间，超过则拒绝所有入站调用。" },
    FieldLabel { key: "highestSystemLoad", english: "Load average", chinese: "系统负载", chinese_help: "一分钟平均负载超过此值时，拒绝超出估算容量的调用。" },
    FieldLabel { key: "matches", english: "Conditions", chinese: "匹配条件", chinese_help: "请求满足其中任意一项即可。" },
    FieldLabel { key: "serviceName", english: "Service", chinese: "服务", chinese_help: "被调用的服务；对入站请求而言是调用方。" },
    FieldLabel { key: "method", english: "Methods", chinese: "请求方法", chinese_help: "HTTP 方法。" },
    FieldLabel { key: "apiPath", english: "Path", chinese: "路径", chinese_help: "以下条件须全部满足。" },
    FieldLabel { key: "headers", english: "Headers", chinese: "请求头", chinese_help: "按名称检查请求头。" },
    FieldLabel { key: "queries", english: "Query parameters", chinese: "查询参数", chinese_help: "按名称检查查询参数。" },
    FieldLabel { key: "exact", english: "Is", chinese: "等于", chinese_help: "完整的值。" },
    FieldLabel { key: "prefix", english: "Starts with", chinese: "前缀", chinese_help: "值的开头。" },
    FieldLabel { key: "suffix", english: "Ends with", chinese: "后缀", chinese_help: "值的结尾。" },
    FieldLabel { key: "contains", english: "Contains", chinese: "包含", chinese_help: "值的一部分。" },
    FieldLabel { key: "compare", english: "Compares", chinese: "比较", chinese_help: "与某个数字比较。" },
    FieldLabel { key: "customMatcher", english: "Java matcher", chinese: "Java 匹配器", chinese_help: "Java 类。带有它的条件永远不成立。" },
    FieldLabel { key: "customMatcherHandler", english: "Class", chinese: "类", chinese_help: "类名。" },
    FieldLabel { key: "customMatcherParameters", english: "Parameters", chinese: "参数", chinese_help: "传给它的内容。" },
    FieldLabel { key: "identifier", english: "Header", chinese: "请求头", chinese_help: "按该请求头的值限流；没有它的请求不受限。" },
    FieldLabel { key: "rate", english: "Calls", chinese: "次数", chinese_help: "每个周期内的调用数。" },
    FieldLabel { key: "limitRefreshPeriod", english: "Period (ms)", chinese: "周期（毫秒）", chinese_help: "一个周期的长度。" },
    FieldLabel { key: "timeLimiter.timeoutDuration", english: "Limit (ms)", chinese: "超时（毫秒）", chinese_help: "最长时间。" },
    FieldLabel { key: "timeoutDuration", english: "Longest wait (ms)", chinese: "最长等待（毫秒）", chinese_help: "调用可以为下一个周期等待多久。" },
    FieldLabel { key: "maxConcurrentCalls", english: "Calls in flight", chinese: "并发数", chinese_help: "并发调用数。0 表示全部拒绝。" },
    FieldLabel { key: "maxWaitDuration", english: "Longest wait (ms)", chinese: "最长等待（毫秒）", chinese_help: "调用可以为空位等待多久。" },
    FieldLabel { key: "forceOpen", english: "Force open", chinese: "强制打开", chinese_help: "拒绝所有调用，优先于强制关闭。" },
    FieldLabel { key: "forceClosed", english: "Force closed", chinese: "强制关闭", chinese_help: "放行所有调用，且不做记录。" },
    FieldLabel { key: "failureRateThreshold", english: "Failed calls (%)", chinese: "失败率（%）", chinese_help: "失败调用达到该百分比时打开。" },
    FieldLabel { key: "minimumNumberOfCalls", english: "Fewest calls", chinese: "最小请求数", chinese_help: "窗口内至少有这么多调用，才可能打开。" },
    FieldLabel { key: "slidingWindowSize", english: "Window", chinese: "窗口大小", chinese_help: "以调用数或秒计。" },
    FieldLabel { key: "slidingWindowType", english: "Window counts", chinese: "窗口单位", chinese_help: "窗口大小的单位。" },
    FieldLabel { key: "waitDurationInOpenState", english: "Stays open (ms)", chinese: "打开时长（毫秒）", chinese_help: "断路器保持打开的时间。" },
    FieldLabel { key: "maxAttempts", english: "Retries", chinese: "重试次数", chinese_help: "首次调用之后的重试次数。" },
    FieldLabel { key: "retryOnResponseStatus", english: "Statuses", chinese: "状态码", chinese_help: "需要重试的状态码。" },
    FieldLabel { key: "retryStrategy", english: "Wait", chinese: "等待方式", chinese_help: "重试之前如何等待。" },
    FieldLabel { key: "rule", english: "Choice", chinese: "选择方式", chinese_help: "如何选择实例。" },
    FieldLabel { key: "hashHeader", english: "Key header", chinese: "哈希键请求头", chinese_help: "一致性哈希所用的请求头。" },
    FieldLabel { key: "ttl", english: "Kept for (ms)", chinese: "保存时长（毫秒）", chinese_help: "结果保存多久。" },
    FieldLabel { key: "maximumSize", english: "Most results", chinese: "最大条数", chinese_help: "最多保存多少条结果。" },
    FieldLabel { key: ADVANCED_MARKER, english: "", chinese: "", chinese_help: "" },
    FieldLabel { key: "warmUpPeriodSec", english: "Warm-up (s)", chinese: "预热时长（秒）", chinese_help: "从冷启动到全速所需的秒数。" },
    FieldLabel { key: "maxQueueingTimeMs", english: "Longest wait (ms)", chinese: "最长排队（毫秒）", chinese_help: "排队的最长时间。" },
    FieldLabel { key: "maxQueueingTimeoutMs", english: "Longest wait (ms)", chinese: "最长排队（毫秒）", chinese_help: "排队的最长时间。" },
    FieldLabel { key: "burstCount", english: "Burst", chinese: "突发量", chinese_help: "在阈值之外还可以积攒的令牌数。" },
    FieldLabel { key: "burst", english: "Burst", chinese: "突发量", chinese_help: "在阈值之外还可以积攒的令牌数。" },
    FieldLabel { key: "statIntervalMs", english: "Counting interval (ms)", chinese: "统计周期（毫秒）", chinese_help: "统计周期的长度。" },
    FieldLabel { key: "strategy", english: "Measures", chinese: "流控模式", chinese_help: "统计谁的流量。" },
    FieldLabel { key: "refResource", english: "Related resource or entrance", chinese: "关联资源或入口", chinese_help: "关联模式的资源，或链路模式的入口。" },
    FieldLabel { key: "regex", english: "Regular expression", chinese: "正则表达式", chinese_help: "资源名是否为匹配完整名称的正则表达式。" },
    FieldLabel { key: "clusterMode", english: "Cluster mode", chinese: "集群模式", chinese_help: "阈值是否针对整个集群。" },
    FieldLabel { key: "clusterConfig", english: "Cluster", chinese: "集群", chinese_help: "集群设置。" },
    FieldLabel { key: "flowId", english: "Flow id", chinese: "规则 ID", chinese_help: "规则在集群中的 ID。" },
    FieldLabel { key: "thresholdType", english: "The limit is for", chinese: "阈值范围", chinese_help: "阈值针对的范围。" },
    FieldLabel { key: "fallbackToLocalWhenFail", english: "Local fallback", chinese: "失败时退化为单机", chinese_help: "没有集群后端时：开启则各实例自行限流，关闭则全部放行。" },
    FieldLabel { key: "windowIntervalMs", english: "Window (ms)", chinese: "窗口（毫秒）", chinese_help: "集群窗口的长度。" },
    FieldLabel { key: "sampleCount", english: "Buckets", chinese: "桶数", chinese_help: "集群窗口的桶数，须整除窗口长度。" },
    FieldLabel { key: "slowCallRateThreshold", english: "Slow calls (%)", chinese: "慢调用率（%）", chinese_help: "慢调用达到该百分比时打开。" },
    FieldLabel { key: "slowCallDurationThreshold", english: "Slow after (ms)", chinese: "慢调用阈值（毫秒）", chinese_help: "超过该时间即为慢调用。" },
    FieldLabel { key: "permittedNumberOfCallsInHalfOpenState", english: "Probes", chinese: "探测次数", chinese_help: "等待结束后放行的探测调用数。" },
    FieldLabel { key: "recordFailureStatus", english: "Failure statuses", chinese: "失败状态码", chinese_help: "算作失败的状态码。" },
    FieldLabel { key: "retryOnSame", english: "Retries on the same instance", chinese: "同实例重试次数", chinese_help: "有多少次重试留在同一实例。" },
    FieldLabel { key: "waitDuration", english: "Fixed wait (ms)", chinese: "固定等待（毫秒）", chinese_help: "固定的等待时间。" },
    FieldLabel { key: "initialInterval", english: "First wait (ms)", chinese: "首次等待（毫秒）", chinese_help: "退避的第一次等待。" },
    FieldLabel { key: "multiplier", english: "Growth", chinese: "增长倍数", chinese_help: "每次退避等待增长的倍数。" },
    FieldLabel { key: "randomizationFactor", english: "Jitter", chinese: "随机系数", chinese_help: "退避等待可以上下浮动的比例。" },
    FieldLabel { key: "failAfterMaxAttempts", english: "Fail at the end", chinese: "最终报错", chinese_help: "最后一次响应若仍需重试，则作为错误返回。" },
    FieldLabel { key: "cancelRunningFuture", english: "Cancel the work", chinese: "取消任务", chinese_help: "异步任务总会被取消，关闭此项无效。" },
    FieldLabel { key: "order", english: "Order", chinese: "优先级", chinese_help: "同类的匹配策略中，数值最小者生效。" },
    FieldLabel { key: "services", english: "Loaded by", chinese: "生效服务", chinese_help: "加载此项的服务，写作 `name` 或 `name:version`，以逗号分隔。默认全部。" },
];

/// The key of the entry in `FIELDS` that separates the common fields from the advanced fields.
pub(super) const ADVANCED_MARKER: &str = "(advanced)";

/// Maps each item of the schemas' `enumDescriptions` that names a field to its English option label.
pub(super) const ENGLISH_OPTION_LABELS: &[(&str, &str)] = &[
    ("calls per `durationInSec`", "calls per period"),
    ("calls per `intervalSec`", "calls per period"),
    ("the related resource `refResource`", "a related resource"),
    ("this resource, when reached through the entrance `refResource`", "this resource, through one entrance"),
    ("always `waitDuration`", "always the same"),
];

/// Maps each item of the schemas' `enumDescriptions` to its Chinese option label.
#[rustfmt::skip]
pub(super) const CHINESE_OPTION_LABELS: &[(&str, &str)] = &[
    ("calls in flight", "并发数"), ("calls per second", "每秒调用数"),
    ("calls per `durationInSec`", "每周期调用数"), ("calls per `intervalSec`", "每周期调用数"),
    ("this resource", "直接"), ("the related resource `refResource`", "关联"),
    ("this resource, when reached through the entrance `refResource`", "链路"),
    ("reject", "快速失败"), ("warm up", "预热"), ("queue", "排队等待"), ("warm up and queue", "预热并排队"), ("acts as reject", "等同快速失败"),
    ("each instance", "每个实例"), ("the whole cluster", "整个集群"),
    ("the ratio of slow calls", "慢调用比例"), ("the ratio of errors", "异常比例"), ("the number of errors", "异常数"),
    ("white list: only these may call", "白名单"), ("black list: these may not call", "黑名单"),
    ("a route", "路由"), ("an API group", "API 分组"),
    ("client IP", "客户端 IP"), ("host", "主机名"), ("header", "请求头"), ("query parameter", "查询参数"), ("cookie", "Cookie"),
    ("equals", "精确"), ("prefix", "前缀"), ("contains", "子串"),
    ("regular expression over the whole value", "正则表达式"), ("regular expression over the whole path", "正则表达式"),
    ("Ant pattern; without a wildcard, a prefix of whole segments", "Ant 模式或前缀"),
    ("seconds", "秒"), ("calls", "调用数"), ("always `waitDuration`", "固定间隔"), ("longer each time, with jitter", "随机退避"),
    ("in turn", "轮询"), ("at random", "随机"), ("by a key", "一致性哈希"), ("not enforced: in turn", "不支持，按轮询处理"),
];
