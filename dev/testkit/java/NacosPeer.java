import com.alibaba.nacos.api.NacosFactory;
import com.alibaba.nacos.api.config.ConfigService;
import com.alibaba.nacos.api.config.listener.AbstractListener;
import com.alibaba.nacos.api.naming.NamingService;
import com.alibaba.nacos.api.naming.pojo.Instance;
import com.alibaba.nacos.client.auth.ram.utils.CalculateV4SigningKeyUtil;
import com.alibaba.nacos.client.auth.ram.utils.SpasAdapter;
import java.util.Map;

/**
 * Drives Alibaba's Nacos client for tests. It reads commands from standard input, with tabs between their words, and
 * prints "result TEXT" or "error TEXT" for each. A listener prints "config CONTENT".
 */
final class NacosPeer {
    private static final String GROUP = "G";

    private String serverAddress;
    private ConfigService configService;
    private NamingService namingService;

    void main(String[] arguments) {
        serverAddress = arguments[0];
        for (String line = IO.readln(); line != null; line = IO.readln()) {
            try {
                IO.println("result " + runCommand(line.split("\t")));
            } catch (Exception error) {
                IO.println("error " + error);
            }
        }
        System.exit(0);
    }

    private Object runCommand(String[] words) throws Exception {
        return switch (words[0]) {
            case "publish" -> getConfigService().publishConfig(words[1], GROUP, words[2]);
            case "remove" -> getConfigService().removeConfig(words[1], GROUP);
            case "listen" -> getConfigService().getConfigAndSignListener(words[1], GROUP, 5000, new PrintingListener());
            case "register" -> registerInstance(words[1], words[2], Integer.parseInt(words[3]));
            case "instances" -> getNamingService().selectInstances(words[1], true, false).stream()
                    .map(instance -> instance.toInetAddr() + " retryable=" + instance.getMetadata().get("retryable"))
                    .sorted()
                    .toList();
            case "sign" -> SpasAdapter.signWithHmacSha1Encrypt(words[1], words[2]);
            case "derive-v4-key" -> CalculateV4SigningKeyUtil.finalSigningKeyString(
                    words[1], formatUtcDate(Long.parseLong(words[2])), words[3], "mse-nacos", "HmacSHA256");
            default -> throw new IllegalArgumentException("unknown command " + words[0]);
        };
    }

    private static String formatUtcDate(long epochMillis) {
        return "%1$tY%1$tm%1$td".formatted(java.time.Instant.ofEpochMilli(epochMillis).atZone(java.time.ZoneOffset.UTC));
    }

    private boolean registerInstance(String service, String host, int port) throws Exception {
        var instance = new Instance();
        instance.setIp(host);
        instance.setPort(port);
        instance.setMetadata(Map.of("secure", "true"));
        getNamingService().registerInstance(service, instance);
        return true;
    }

    private ConfigService getConfigService() throws Exception {
        if (configService == null) {
            configService = NacosFactory.createConfigService(serverAddress);
        }
        return configService;
    }

    private NamingService getNamingService() throws Exception {
        if (namingService == null) {
            namingService = NacosFactory.createNamingService(serverAddress);
        }
        return namingService;
    }

    private static final class PrintingListener extends AbstractListener {
        @Override
        public void receiveConfigInfo(String content) {
            IO.println("config " + content);
        }
    }
}
