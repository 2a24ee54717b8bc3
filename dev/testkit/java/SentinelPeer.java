import com.alibaba.csp.sentinel.EntryType;
import com.alibaba.csp.sentinel.SphU;
import com.alibaba.csp.sentinel.Tracer;
import com.alibaba.csp.sentinel.adapter.gateway.common.api.ApiDefinition;
import com.alibaba.csp.sentinel.adapter.gateway.common.api.ApiPathPredicateItem;
import com.alibaba.csp.sentinel.adapter.gateway.common.api.GatewayApiDefinitionManager;
import com.alibaba.csp.sentinel.adapter.gateway.common.rule.GatewayFlowRule;
import com.alibaba.csp.sentinel.adapter.gateway.common.rule.GatewayRuleManager;
import com.alibaba.csp.sentinel.command.CommandRequest;
import com.alibaba.csp.sentinel.command.CommandResponse;
import com.alibaba.csp.sentinel.context.ContextUtil;
import com.alibaba.csp.sentinel.datasource.Converter;
import com.alibaba.csp.sentinel.datasource.nacos.NacosDataSource;
import com.alibaba.csp.sentinel.init.InitExecutor;
import com.alibaba.csp.sentinel.property.SentinelProperty;
import com.alibaba.csp.sentinel.property.SimplePropertyListener;
import com.alibaba.csp.sentinel.slots.block.BlockException;
import com.alibaba.csp.sentinel.slots.block.authority.AuthorityRule;
import com.alibaba.csp.sentinel.slots.block.authority.AuthorityRuleManager;
import com.alibaba.csp.sentinel.slots.block.degrade.DegradeRule;
import com.alibaba.csp.sentinel.slots.block.degrade.DegradeRuleManager;
import com.alibaba.csp.sentinel.slots.block.flow.FlowRule;
import com.alibaba.csp.sentinel.slots.block.flow.FlowRuleManager;
import com.alibaba.csp.sentinel.slots.block.flow.param.ParamFlowRule;
import com.alibaba.csp.sentinel.slots.block.flow.param.ParamFlowRuleManager;
import com.alibaba.csp.sentinel.slots.system.SystemRule;
import com.alibaba.csp.sentinel.slots.system.SystemRuleManager;
import com.alibaba.csp.sentinel.transport.command.SimpleHttpCommandCenter;
import com.alibaba.fastjson.JSON;
import com.alibaba.fastjson.JSONObject;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/**
 * A service that Alibaba's Sentinel protects. It reads each rule type from the Nacos data id of that name, and adds the
 * commands "loadedRules", "call" and "matchesApiGroup" to Sentinel's command port.
 */
final class SentinelPeer {
    private final Map<String, String> loadedRules = new ConcurrentHashMap<>();
    private String serverAddress;

    void main(String[] arguments) throws InterruptedException {
        serverAddress = arguments[0];
        bindRules("flow", text -> JSON.parseArray(text, FlowRule.class), FlowRuleManager::register2Property);
        bindRules("degrade", text -> JSON.parseArray(text, DegradeRule.class), DegradeRuleManager::register2Property);
        bindRules("system", text -> JSON.parseArray(text, SystemRule.class), SystemRuleManager::register2Property);
        bindRules("authority", text -> JSON.parseArray(text, AuthorityRule.class),
                AuthorityRuleManager::register2Property);
        bindRules("param-flow", text -> JSON.parseArray(text, ParamFlowRule.class),
                ParamFlowRuleManager::register2Property);
        bindRules("gw-flow", text -> Set.copyOf(JSON.parseArray(text, GatewayFlowRule.class)),
                GatewayRuleManager::register2Property);
        bindRules("gw-api-group", SentinelPeer::parseApiGroups, GatewayApiDefinitionManager::register2Property);

        SimpleHttpCommandCenter.registerCommand("call", request -> CommandResponse.ofSuccess(callResource(request)));
        SimpleHttpCommandCenter.registerCommand("matchesApiGroup",
                request -> CommandResponse.ofSuccess(String.valueOf(matchesApiGroup(request.getParam("path")))));
        SimpleHttpCommandCenter.registerCommand("loadedRules",
                request -> CommandResponse.ofSuccess(loadedRules.get(request.getParam("type"))));
        InitExecutor.doInit();
        Thread.currentThread().join();
    }

    /** Loads the rules of {@code dataId} into a manager, and records each list once the manager has it. */
    private <T> void bindRules(String dataId, Converter<String, T> parser, Consumer<SentinelProperty<T>> register) {
        SentinelProperty<T> property = new NacosDataSource<>(serverAddress, "G", dataId, parser).getProperty();
        register.accept(property);
        property.addListener(new SimplePropertyListener<>() {
            @Override
            public void configUpdate(T rules) {
                loadedRules.put(dataId, JSON.toJSONString(rules));
            }
        });
    }

    private static Set<ApiDefinition> parseApiGroups(String text) {
        return JSON.parseArray(text, JSONObject.class).stream()
                .map(group -> new ApiDefinition(group.getString("apiName")).setPredicateItems(
                        new HashSet<>(group.getJSONArray("predicateItems").toJavaList(ApiPathPredicateItem.class))))
                .collect(Collectors.toSet());
    }

    /** Supports only predicates that compare by equality. */
    private static boolean matchesApiGroup(String path) {
        return GatewayApiDefinitionManager.getApiDefinitions().stream()
                .flatMap(group -> group.getPredicateItems().stream())
                .anyMatch(item -> item instanceof ApiPathPredicateItem pathItem && pathItem.getPattern().equals(path));
    }

    /** Makes one inbound call with one argument, and records an admitted call as failed. */
    private static String callResource(CommandRequest request) {
        ContextUtil.enter("test", request.getParam("origin"));
        try (var entry = SphU.entry(request.getParam("resource"), EntryType.IN, 1, "argument")) {
            Tracer.traceEntry(new IllegalStateException("the call failed"), entry);
            return "admitted";
        } catch (BlockException _) {
            return "blocked";
        } finally {
            ContextUtil.exit();
        }
    }
}
