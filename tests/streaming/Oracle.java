import java.io.*;
import java.util.*;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.lib.*;
import org.apache.hadoop.mapreduce.lib.aggregate.*;

/** Answers each line, a question and its arguments in hex, with Hadoop's own classes. */
public class Oracle {
  public static void main(String[] unused) throws IOException {
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = in.readLine()) != null; ) {
      List<Text> words = new ArrayList<>();
      for (String word : line.split(" ", -1)) words.add(new Text(HexFormat.of().parseHex(word)));
      System.out.println(answer(words.get(0).toString(), words.get(1), words.get(2), words.subList(3, words.size())));
    }
  }

  @SuppressWarnings("unchecked")
  static String answer(String question, Text options, Text separator, List<Text> items) throws IOException {
    if (question.equals("aggregate")) {
      ValueAggregator<Object> aggregator = ValueAggregatorBaseDescriptor.generateValueAggregator(options.toString(), 0);
      items.forEach(aggregator::addNextValue);
      return aggregator.getReport();
    }
    JobConf conf = new JobConf(false);
    conf.set("mapreduce.partition.keypartitioner.options", options.toString());
    conf.set("mapreduce.partition.keycomparator.options", options.toString());
    conf.set("mapreduce.map.output.key.field.separator", separator.toString());
    KeyFieldBasedPartitioner<Text, Text> partitioner = new KeyFieldBasedPartitioner<>();
    KeyFieldBasedComparator<Text, Text> comparator = new KeyFieldBasedComparator<>();
    partitioner.configure(conf);
    comparator.configure(conf);
    StringJoiner answers = new StringJoiner(" ");
    for (int index = 0; index < items.size(); index++) {
      Text key = items.get(index);
      byte[] own = serialized(key);
      byte[] previous = serialized(items.get(Math.max(index - 1, 0)));
      answers.add("" + switch (question) {
        case "hash" -> new HashPartitioner<Text, Text>().getPartition(key, key, 9973);
        case "fields" -> partitioner.getPartition(key, key, 9973);
        default -> comparator.compare(previous, 0, previous.length, own, 0, own.length);
      });
    }
    return answers.toString();
  }

  static byte[] serialized(Text key) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    key.write(new DataOutputStream(bytes));
    return bytes.toByteArray();
  }
}
