package com.example.shop.ui;

import static org.junit.Assert.assertEquals;

import com.example.shop.Money;
import com.example.shop.cart.Cart;
import com.example.shop.catalog.Product;
import com.example.shop.delivery.ShippingMethod;
import java.time.LocalDate;
import org.junit.Test;

public class CartScreenTest {
    @Test
    public void listsProductsThenCostsThenArrival() {
        Cart cart = new Cart();
        cart.add(new Product("TEA-01", "Tea", new Money(980)), 2);

        String screen = new CartScreen(LocalDate.of(2025, 6, 2)).render(cart, ShippingMethod.EXPRESS);

        assertEquals("2 x Tea\nSubtotal: 1,960 yen\nShipping: 900 yen\nArrives tomorrow", screen);
    }
}
